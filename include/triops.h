// The C interface of Triops, in C99. It lists the operators of the catalogue, infers their outputs,
// and runs them. docs/c.md is its guide.
//
// Each function that can fail returns a status, and leaves a message for `triops_last_error`. None
// throws or aborts, and none keeps a pointer to its arguments. All may be called from any thread.

#ifndef TRIOPS_H_
#define TRIOPS_H_

// NOLINTBEGIN(readability-identifier-naming): these are the names of C.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Versions.

// A program works with any library of the same major version and at least its minor one.
#define TRIOPS_API_MAJOR 1
#define TRIOPS_API_MINOR 0

typedef enum triops_status {
  TRIOPS_OK = 0,
  TRIOPS_ERROR = 1,          // A refused argument, bad data of another kind, or a failed device.
  TRIOPS_INDEX_ERROR = 2,    // An index, or a `dim`, is out of range.
  TRIOPS_LINALG_ERROR = 3,   // A matrix is singular or indefinite, or did not converge.
  TRIOPS_UNSUPPORTED = 4,    // The backend has no such operator.
  TRIOPS_OUT_OF_MEMORY = 5,  // The host has no memory left, or an allocator returned null.
} triops_status;

// Fails unless the loaded library serves a program that was compiled with these two numbers.
triops_status triops_check_version(int32_t major, int32_t minor);

// The library's release, such as "0.1.0".
const char* triops_version(void);

// Errors.

// The message of this thread's last failure, which names the operator and the cause. It is valid
// until the thread's next failure, and empty before the first.
const char* triops_last_error(void);

// Whether that failure reports bad data that a GPU had recorded in an earlier call, and not a fault
// in the arguments of the call that returned it.
bool triops_last_error_is_deferred(void);

// Tensors. The three structs have the layouts and the codes of DLDevice, DLDataType and DLTensor.

enum { TRIOPS_CPU = 1, TRIOPS_NVIDIA = 2, TRIOPS_AMD = 10 };

typedef struct triops_device {
  int32_t type;  // One of the above, or from `triops_find_backend`. Pinned memory is the CPU's.
  int32_t index;
} triops_device;

enum { TRIOPS_INT = 0, TRIOPS_UINT = 1, TRIOPS_FLOAT = 2, TRIOPS_BFLOAT = 4, TRIOPS_BOOL = 6 };

typedef struct triops_dtype {
  uint8_t code;
  uint8_t bits;    // A bool has 8.
  uint16_t lanes;  // Always 1.
} triops_dtype;

#define TRIOPS_MAX_RANK 25

// A view of the caller's memory.
typedef struct triops_tensor {
  void* data;
  triops_device device;
  int32_t ndim;
  triops_dtype dtype;
  const int64_t* shape;
  const int64_t* strides;  // In elements, and of any sign. Null means row-major.
  uint64_t byte_offset;    // Added to `data`.
} triops_tensor;

// Arguments.

// Gives memory during a call. `allocate` gets a row-major tensor without data, and returns memory
// for it on its device, or null if it has none. The caller frees it.
typedef struct triops_allocator {
  void* (*allocate)(void* context, const triops_tensor* tensor);
  void* context;
} triops_allocator;

// What a `triops_value` holds, and what a parameter takes.
enum {
  TRIOPS_DEFAULT = 0,  // As a value, the parameter's default.
  TRIOPS_NONE,
  TRIOPS_TENSOR,
  TRIOPS_TENSORS,
  TRIOPS_FLAG,
  TRIOPS_INTEGER,
  TRIOPS_UNSIGNED,  // Only a value. It is needed from 2^63 on.
  TRIOPS_REAL,      // As a parameter, it takes any of the four kinds of number.
  TRIOPS_NUMBER,    // Only a parameter. It takes any of the four too, and the kind matters.
  TRIOPS_DIMS,      // As a parameter, it takes one integer too.
  TRIOPS_DTYPE,
  TRIOPS_TEXT,
  TRIOPS_ALLOCATOR  // For a result whose size depends on the data.
};

typedef struct triops_value {
  int32_t kind;
  union {
    const triops_tensor* tensor;
    struct {
      const triops_tensor* const* items;  // An item may be null if the parameter `has_gaps`.
      size_t count;
    } tensors;
    bool flag;
    int64_t integer;
    uint64_t unsigned_integer;
    double real;
    struct {
      const int64_t* items;
      size_t count;
    } dims;
    triops_dtype dtype;
    const char* text;
    triops_allocator allocator;
  } as;
} triops_value;

// The catalogue. The library owns these descriptions for as long as it is loaded. A later minor
// version may add members at their ends, which is why the lists hold pointers.

#define TRIOPS_MAX_PARAMETERS 20

typedef struct triops_parameter {
  const char* name;
  int32_t kind;
  triops_value default_value;  // Of the kind `TRIOPS_DEFAULT` if there is none.
  bool is_optional;            // It takes `TRIOPS_NONE` too.
  bool has_gaps;               // A list of tensors, of which some may be null.
  bool is_written;             // A result, or an input that is updated in place.
  bool is_complex;             // A result whose last dimension holds real and imaginary parts.
  bool is_ignored;             // It is taken for PyTorch's sake, or only serves inference.
  const char* condition;       // Null, or the flag without which this result stays empty.
  bool takes_number;           // A tensor, for which a number may stand.
} triops_parameter;

// One parameter list of an operator: the inputs, and then the results.
typedef struct triops_form {
  const char* op;
  const triops_parameter* const* parameters;
  size_t parameter_count;
  size_t input_count;
  bool can_infer;      // Whether `triops_infer_outputs` works.
  bool is_in_pytorch;  // Whether PyTorch's function of this name has these parameters.
} triops_form;

typedef struct triops_operator {
  const char* name;  // PyTorch's, such as "topk" or "linalg.solve".
  const char* family;
  const char* doc;
  const triops_form* const* forms;
  size_t form_count;
} triops_operator;

triops_status triops_list_operators(const triops_operator* const** operators, size_t* count);
triops_status triops_find_operator(const char* name, const triops_operator** found);

// The first form of the operator that has `count` parameters and takes values of these kinds. It
// does not look into the tensors, so those of the results may still be null.
triops_status triops_find_form(const char* name, const triops_value* arguments, size_t count,
                               const triops_form** found);

// Below, `arguments` has a value for each parameter of the form, and `count` is their number.

// What to allocate for a result. `tensor` has no data, and points into the two arrays.
typedef struct triops_output {
  triops_tensor tensor;
  int64_t shape[TRIOPS_MAX_RANK];
  int64_t strides[TRIOPS_MAX_RANK];
} triops_output;

// Fills one output for each result of the form, with the strides that PyTorch would give it. It
// reads only the inputs, so `count` may be their number. A size that depends on the data is given
// as its upper bound.
triops_status triops_infer_outputs(const triops_form* form, const triops_value* arguments,
                                   size_t count, triops_output* outputs, size_t output_count);

// Calls. A null `config` or `handle` acts as one that is all zeros.

typedef struct triops_config {
  size_t implementation_index;  // The built-in implementations are 0.
  bool nondeterministic;        // Allows other bits from run to run, where that is faster.
} triops_config;

// The stream and the scratch memory of one call.
typedef struct triops_handle {
  void* stream;     // The vendor's, such as a cudaStream_t. Null is the default stream.
  void* workspace;  // On the call's device, with any alignment.
  size_t workspace_size;
  // If `workspace` is null and the call needs one, it asks this, or else a pool of the library's.
  triops_allocator workspace_allocator;
} triops_handle;

// An operator that is ready to run on any tensors of the planned shapes, strides, dtypes and
// device. It is immutable: threads may run it at once, each with its own workspace.
typedef struct triops_plan triops_plan;

// Validates the arguments, but never looks at the tensors' `data`.
triops_status triops_plan_create(const triops_form* form, const triops_config* config,
                                 const triops_value* arguments, size_t count, triops_plan** plan);
triops_status triops_plan_workspace_size(const triops_plan* plan, size_t* size);
triops_status triops_plan_run(const triops_plan* plan, const triops_handle* handle,
                              const triops_value* arguments, size_t count);
// Null is allowed. Work that the plan has put on a stream goes on.
void triops_plan_destroy(triops_plan* plan);

// Runs a plan from the library's bounded cache.
triops_status triops_call(const triops_form* form, const triops_config* config,
                          const triops_handle* handle, const triops_value* arguments, size_t count);

// Devices.

// The device type of the backend of that name ("cpu", "nvidia", "amd" or a plugin's), and how many
// of its devices are present.
triops_status triops_find_backend(const char* name, int32_t* type, int32_t* device_count);

// Loads a shared library that adds a backend. It is never unloaded.
triops_status triops_load_backend(const char* path);

// In place of a stream below: every stream of the device.
#define TRIOPS_ALL_STREAMS ((void*)UINTPTR_MAX)

// Waits for the stream, and then does `triops_check_errors`.
triops_status triops_synchronize(triops_device device, void* stream);

// Returns the first bad data that kernels have recorded on the stream, without waiting. The next
// call on that stream does the same. Each record is returned once, and the device stays usable.
triops_status triops_check_errors(triops_device device, void* stream);

#ifdef __cplusplus
}
#endif

// NOLINTEND(readability-identifier-naming)

#endif  // TRIOPS_H_
