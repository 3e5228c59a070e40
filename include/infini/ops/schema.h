#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "infini/ops/dims.h"
#include "infini/ops/scalar.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi {

// All that is declared of an operator. Each operator specialises it ahead of its class:
//
//   template <>
//   struct Schema<Tril> {
//     static constexpr const char* kName = "tril";
//     static constexpr const char* kDoc = "Each matrix with zeros above that diagonal.";
//     using Forms = FormList<Form<Elementwise<arg::kInput>, Default<Integer<arg::kDiagonal>, 0>,
//                                 Out<arg::kOut>>>;
//   };
//
// `Make`, `Call`, the cache key, the checks of a call and the entry in the catalogue all come from
// this one declaration. `Make` and `Call` are plain overloads, not variadic templates, so that
// `{0, 1}` is an argument.
template <class Key>
struct Schema;

namespace schema {

// Holds a `bool` or an integer, and takes no other kind of number for it.
template <class T>
class Exactly {
 public:
  template <std::integral U>
    requires(std::same_as<U, bool> == std::same_as<T, bool>)
  constexpr Exactly(U value) : value_(static_cast<T>(value)) {}
  constexpr operator T() const { return value_; }

 private:
  T value_;
};

// An attribute that is a real number, a dtype or a string, or that may be absent.
struct Setting {
  enum class Kind { kNone, kInteger, kReal, kType, kText };

  friend bool operator==(const Setting&, const Setting&) = default;

  Kind kind = Kind::kNone;
  std::uint64_t bits = 0;
  std::string_view text;
};

// What a parameter of type `T` takes: no `bool` for a number, and no fraction for an integer.
template <class U, class T>
concept Fits = std::convertible_to<const U&, T> && !std::same_as<U, bool> &&
               (std::integral<U> || !std::integral<T>);

// Holds a `T`, or with `kMayBeAbsent` an `optional<T>`, as a `Setting`.
template <class T, bool kMayBeAbsent>
class Held {
 public:
  template <Fits<T> U>
  constexpr Held(const U& value) {
    if constexpr (std::same_as<T, std::string_view>) {
      setting_ = {Setting::Kind::kText, 0, value};
    } else if constexpr (std::same_as<T, double>) {
      setting_ = {Setting::Kind::kReal, std::bit_cast<std::uint64_t>(static_cast<T>(value)), {}};
    } else {
      const auto kind = std::integral<T> ? Setting::Kind::kInteger : Setting::Kind::kType;
      setting_ = {kind, static_cast<std::uint64_t>(value), {}};
    }
  }
  template <Fits<T> U>
    requires kMayBeAbsent
  constexpr Held(const std::optional<U>& value) {
    if (value) *this = *value;
  }
  constexpr Held(std::nullopt_t /*none*/ = std::nullopt)
    requires kMayBeAbsent
  {}

  constexpr operator std::conditional_t<kMayBeAbsent, std::optional<T>, T>() const {
    if (setting_.kind == Setting::Kind::kNone) return {};
    if constexpr (std::same_as<T, std::string_view>) {
      return setting_.text;
    } else if constexpr (std::same_as<T, double>) {
      return std::bit_cast<double>(setting_.bits);
    } else {
      return static_cast<T>(setting_.bits);
    }
  }

 private:
  Setting setting_;  // The only member, so that the framework reads every `Held` alike.
};

// What a plan does with an argument. Single tensors come first, and then the attributes.
enum class Role {
  kInput,
  kElementwise,
  kOutput,
  kInOut,
  kInteger,
  kFlag,
  kDims,
  kSetting,
  kInputList,
  kInputOrNoneList,
  kInputOrNone,
  kElementwiseOrNone,
  kReadAtCall
};

struct Parameter {
  const char* name;
  Role role;
};

// The order in memory of the dimensions of a result that a front end allocates. It is PyTorch's.
enum class Order {
  kRowMajor,
  kLikeFirst,   // That of the first tensor.
  kLikeInputs,  // That of all tensors, of which the earlier ones decide first.
  kLikeList,    // Channels-last if every tensor of the list is so, and else row-major.
};

// What the catalogue tells of a parameter, beside its name, type and default. The wrappers below
// set one member each.
struct Traits {
  bool is_result = false;
  bool may_be_left_out = false;  // In C++.
  bool is_keyword_only = false;
  bool is_ignored = false;  // The operator's class does not get it.
  bool is_model = false;
  bool is_dtype_of_out = false;
  bool is_complex = false;
  bool empty_means_none = false;
  int position = -1;
  Order order = Order::kRowMajor;
  const char* condition = nullptr;
};

template <const char* kName, Role kRole, class T>
struct Declare {
  using Type = T;
  static constexpr Parameter kParameter{kName, kRole};
  static constexpr Traits kTraits{};
  static constexpr bool kHasDefault = false;
};

template <class P, auto kMember, auto kValue = true>
struct With : P {
  static constexpr Traits kTraits = [] {
    Traits traits = P::kTraits;
    traits.*kMember = kValue;
    return traits;
  }();
};

template <class... Types>
struct List {
  template <class... More>
  List<Types..., More...> operator+(List<More...> more) const;
};

}  // namespace schema

// The names of parameters: nvcc cannot take string literals as template arguments. A name that is
// not here can be a `static constexpr char[]` of its operator's schema, which recompiles nothing
// else.
namespace arg {

inline constexpr char kA[] = "A";
inline constexpr char kAccumulate[] = "accumulate";
inline constexpr char kAlpha[] = "alpha";
inline constexpr char kB[] = "B";
inline constexpr char kBatch1[] = "batch1";
inline constexpr char kBatch2[] = "batch2";
inline constexpr char kBeta[] = "beta";
inline constexpr char kCondition[] = "condition";
inline constexpr char kCorrection[] = "correction";
inline constexpr char kCount[] = "count";
inline constexpr char kDecimals[] = "decimals";
inline constexpr char kDescending[] = "descending";
inline constexpr char kDiagonal[] = "diagonal";
inline constexpr char kDim[] = "dim";
inline constexpr char kDriver[] = "driver";
inline constexpr char kDtype[] = "dtype";
inline constexpr char kEigenvalues[] = "eigenvalues";
inline constexpr char kEigenvectors[] = "eigenvectors";
inline constexpr char kEigvals[] = "eigvals";
inline constexpr char kEigvecs[] = "eigvecs";
inline constexpr char kEnd[] = "end";
inline constexpr char kExponent[] = "exponent";
inline constexpr char kFullMatrices[] = "full_matrices";
inline constexpr char kIncludeSelf[] = "include_self";
inline constexpr char kIndex[] = "index";
inline constexpr char kIndices[] = "indices";
inline constexpr char kInput[] = "input";
inline constexpr char kInput2[] = "input2";
inline constexpr char kK[] = "k";
inline constexpr char kKeepdim[] = "keepdim";
inline constexpr char kKeys[] = "keys";
inline constexpr char kLargest[] = "largest";
inline constexpr char kLeft[] = "left";
inline constexpr char kLowerA[] = "a";
inline constexpr char kLowerB[] = "b";
inline constexpr char kM[] = "m";
inline constexpr char kMask[] = "mask";
inline constexpr char kMat[] = "mat";
inline constexpr char kMat1[] = "mat1";
inline constexpr char kMat2[] = "mat2";
inline constexpr char kMax[] = "max";
inline constexpr char kMaxIndices[] = "max_indices";
inline constexpr char kMaxnorm[] = "maxnorm";
inline constexpr char kMin[] = "min";
inline constexpr char kMinIndices[] = "min_indices";
inline constexpr char kMode[] = "mode";
inline constexpr char kN[] = "n";
inline constexpr char kNonBlocking[] = "non_blocking";
inline constexpr char kOrd[] = "ord";
inline constexpr char kOther[] = "other";
inline constexpr char kOut[] = "out";
inline constexpr char kOutKeys[] = "out_keys";
inline constexpr char kOutValues[] = "out_values";
inline constexpr char kP[] = "p";
inline constexpr char kQ[] = "Q";
inline constexpr char kR[] = "R";
inline constexpr char kRank[] = "rank";
inline constexpr char kRcond[] = "rcond";
inline constexpr char kReduce[] = "reduce";
inline constexpr char kResiduals[] = "residuals";
inline constexpr char kRoundingMode[] = "rounding_mode";
inline constexpr char kS[] = "S";
inline constexpr char kSingularValues[] = "singular_values";
inline constexpr char kSolution[] = "solution";
inline constexpr char kSorted[] = "sorted";
inline constexpr char kSource[] = "source";
inline constexpr char kSparseGrad[] = "sparse_grad";
inline constexpr char kSrc[] = "src";
inline constexpr char kStable[] = "stable";
inline constexpr char kStart[] = "start";
inline constexpr char kStep[] = "step";
inline constexpr char kTau[] = "tau";
inline constexpr char kTensor[] = "tensor";
inline constexpr char kTensor1[] = "tensor1";
inline constexpr char kTensor2[] = "tensor2";
inline constexpr char kTensors[] = "tensors";
inline constexpr char kU[] = "U";
inline constexpr char kUnbiased[] = "unbiased";
inline constexpr char kUnitriangular[] = "unitriangular";
inline constexpr char kUplo[] = "UPLO";
inline constexpr char kUpper[] = "upper";
inline constexpr char kValue[] = "value";
inline constexpr char kValues[] = "values";
inline constexpr char kVec[] = "vec";
inline constexpr char kVec1[] = "vec1";
inline constexpr char kVec2[] = "vec2";
inline constexpr char kVh[] = "Vh";
inline constexpr char kWeight[] = "weight";

}  // namespace arg

// Tensors that no output may overlap.
template <const char* kName>
using In = schema::Declare<kName, schema::Role::kInput, Tensor>;
template <const char* kName>
using InOrNone = schema::Declare<kName, schema::Role::kInputOrNone, std::optional<Tensor>>;
template <const char* kName>
using InList = schema::Declare<kName, schema::Role::kInputList, std::vector<Tensor>>;
template <const char* kName>
using InOrNoneList =
    schema::Declare<kName, schema::Role::kInputOrNoneList, std::vector<std::optional<Tensor>>>;

// Tensors of which an output may be the very same view.
template <const char* kName>
using Elementwise = schema::Declare<kName, schema::Role::kElementwise, Tensor>;
template <const char* kName>
using ElementwiseOrNone =
    schema::Declare<kName, schema::Role::kElementwiseOrNone, std::optional<Tensor>>;

// A tensor that is updated in place, and that nothing else may overlap.
template <const char* kName>
using InOut = schema::Declare<kName, schema::Role::kInOut, Tensor>;

// Results end a form.
template <const char* kName, schema::Order kOrder = schema::Order::kRowMajor>
struct Out : schema::Declare<kName, schema::Role::kOutput, Tensor> {
  static constexpr schema::Traits kTraits{.is_result = true, .order = kOrder};
};
template <const char* kName>
using OutLikeFirst = Out<kName, schema::Order::kLikeFirst>;
template <const char* kName>
using OutLikeInputs = Out<kName, schema::Order::kLikeInputs>;

// Returns memory, on the call's device, for a contiguous tensor of this kind.
using Allocator = std::function<void*(const TensorSpec&)>;

// A result whose size depends on the data, and which the call asks for once it knows that.
template <const char* kName>
using Allocated = schema::With<schema::Declare<kName, schema::Role::kReadAtCall, Allocator>,
                               &schema::Traits::is_result>;

// Attributes that a plan is made for.
template <const char* kName>
using Integer = schema::Declare<kName, schema::Role::kInteger, schema::Exactly<std::int64_t>>;
template <const char* kName>
using Flag = schema::Declare<kName, schema::Role::kFlag, schema::Exactly<bool>>;
template <const char* kName>
using DimList = schema::Declare<kName, schema::Role::kDims, Dims>;
// `T` is `double` or `std::string_view`; for the optional one, `int64_t` or `DataType` too.
template <const char* kName, class T>
using Attribute = schema::Declare<kName, schema::Role::kSetting, schema::Held<T, false>>;
template <const char* kName, class T>
using AttributeOrNone = schema::Declare<kName, schema::Role::kSetting, schema::Held<T, true>>;

// Arguments that are read at the call and are no part of the plan.
template <const char* kName>
using Number = schema::Declare<kName, schema::Role::kReadAtCall, Scalar>;
template <const char* kName>
using Switch = schema::Declare<kName, schema::Role::kReadAtCall, schema::Exactly<bool>>;
template <const char* kName, class T>
using Optional = schema::Declare<kName, schema::Role::kReadAtCall, std::optional<T>>;

// `P` with a default, of which `nullptr` is none. The inputs that end a form and have defaults may
// be left out, from the last one on.
template <class P, auto kValue = nullptr>
struct Default : schema::With<P, &schema::Traits::may_be_left_out> {
  static constexpr bool kHasDefault = true;
  static constexpr auto kDefault = kValue;
  static typename P::Type Value() {
    if constexpr (std::is_null_pointer_v<decltype(kValue)>) {
      return std::nullopt;
    } else {
      return kValue;
    }
  }
};

// A default for front ends only, where the shorter C++ overload would mislead.
template <class P, auto kValue>
using FrontEndDefault = schema::With<Default<P, kValue>, &schema::Traits::may_be_left_out, false>;

// Taken for PyTorch's sake, and without effect. The operator's class does not get it.
template <class P>
using Ignored = schema::With<P, &schema::Traits::is_ignored>;

// A tensor that only tells the shape, the order and the device of a result that is to be inferred.
template <const char* kName>
using Model = Ignored<schema::With<schema::Declare<kName, schema::Role::kReadAtCall, Tensor>,
                                   &schema::Traits::is_model>>;

// In PyTorch's signature, `P` is given only by name; or it stands at `kPosition` among the inputs.
template <class P>
using Keyword = schema::With<P, &schema::Traits::is_keyword_only>;
template <int kPosition, class P>
using MovedTo = schema::With<P, &schema::Traits::position, kPosition>;

// The `dim` of an operator with an index, which PyTorch takes in second place.
using IndexDim = MovedTo<1, Integer<arg::kDim>>;

// A result that is only written if the flag of that name is set, and else has shape [0].
template <const char* kFlag, class P>
using OnlyIf = schema::With<P, &schema::Traits::condition, kFlag>;

// A result whose last dimension holds the real and the imaginary part.
template <class P>
using Complex = schema::With<P, &schema::Traits::is_complex>;

// The `dtype` that a result is inferred with. A call only checks that its first output has it.
template <class T = std::optional<DataType>>
using DtypeOfOut = Ignored<schema::With<schema::Declare<arg::kDtype, schema::Role::kReadAtCall, T>,
                                        &schema::Traits::is_dtype_of_out>>;
using DtypeKeyword = Keyword<Default<DtypeOfOut<>>>;

// A parameter list that the operator's constructor and virtual `operator()` take, less what is
// `Ignored`.
template <class... P>
struct Form {
  using Parameters = schema::List<P...>;
  static constexpr bool kIsShorthand = false;
  static constexpr bool kIsCppOnly = false;
};

// A parameter list that `Schema::Forward(next, arguments...)` rewrites by calling `next` with those
// of a canonical form. Backends never see it, so adding one breaks none of them.
template <class... P>
struct Shorthand : Form<P...> {
  static constexpr bool kIsShorthand = true;
};

// A form that PyTorch lacks, and that front ends with its signatures leave out.
template <class AnyForm>
struct CppOnly : AnyForm {
  static constexpr bool kIsCppOnly = true;
};

// An argument of `InferOutput` that has no bearing on the result.
struct Unread {
  Unread() = default;
  Unread(const auto& /*argument*/) {}
};

template <class... Forms>
struct FormList {};

}  // namespace infini::ops::inline triops_abi
