// The kernel that stands in for PyTorch's CPU or CUDA kernel of any operator: it serves a call, or
// passes it on. It sits below autograd, autocast and the other layouts, and never touches Python.
// What Triops refuses goes to PyTorch, for a result or for PyTorch's own error.
//
// It is compiled against the user's PyTorch by triops/torch/_build.py. PyTorch's headers take most
// of that time, so there is one source file, and the other parts are headers.

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <triops.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "call.h"
#include "gains.h"
#include "probe.h"

namespace triops_torch {
namespace {

// triops/torch/__init__.py owns it.
struct CallCounts {
  std::atomic<std::uint64_t> served, passed;
};

// PyTorch's kernels call one another, as `masked_fill` calls `masked_fill_`. This flag sends such
// inner calls straight to PyTorch, uncounted.
thread_local bool is_in_pytorch = false;

// This is first called in a call on a GPU, since querying the driver any earlier would make CUDA
// unusable in a child of `fork`.
bool HasGpuBackend() {
  static const bool has = [] {
    std::int32_t type = 0, devices = 0;
    return triops_find_backend(kGpu == TRIOPS_AMD ? "amd" : "nvidia", &type, &devices) ==
               TRIOPS_OK &&
           devices > 0;
  }();
  return has;
}

// Whether autograd, or a mode or a transform below it, must see the parts of a composite operator.
bool IsObserved(c10::DispatchKeySet keys, Boxed boxed) {
  const c10::DispatchKey next = (keys & c10::after_ADInplaceOrView_keyset).highestPriorityTypeId();
  return (next != c10::DispatchKey::CPU && next != c10::DispatchKey::CUDA) ||
         std::ranges::any_of(boxed, [](const c10::IValue& given) {
           if (!given.isTensor()) return false;
           const at::Tensor& tensor = given.toTensor();
           return (tensor.requires_grad() && c10::GradMode::is_enabled()) ||
                  tensor._fw_grad(0).defined();
         });
}

class Kernel : public c10::OperatorKernel {
 public:
  Kernel(const c10::OperatorHandle& op, c10::DispatchKey key, const triops_operator& ours,
         const Rule& rule, CallCounts& counts)
      : original_(op.getComputedKernelForDispatchKey(key)),
        routes_(RoutesOf(ours, op.schema())),
        arity_(op.schema().arguments().size()),
        rule_(rule),
        counts_(counts),
        is_gpu_(c10::toBackendComponent(key) == c10::BackendComponent::CUDABit),
        is_above_autograd_(key != c10::DispatchKey::CPU && key != c10::DispatchKey::CUDA),
        decides_ties_(ours.family == std::string_view("sort") ||
                      ours.family == std::string_view("select")),
        promotes_(ours.family == std::string_view("elementwise") ||
                  ours.family == std::string_view("search") ||
                  ours.name == std::string_view("where")) {
    TORCH_CHECK(!routes_.empty(), "no form of ", ours.name, " has the arguments of ", op.schema());
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
    bool& is_nested = is_in_pytorch;
    const Boxed boxed(stack->data() + stack->size() - arity_, arity_);
    if (is_nested || (is_above_autograd_ && IsObserved(keys, boxed)))
      return original_.callBoxed(op, keys, stack);
    is_nested = true;
    const auto leave = c10::make_scope_exit([&is_nested] { is_nested = false; });
    if (Gains(rule_, boxed) && Serve(op, keys, boxed, *stack)) {
      counts_.served.fetch_add(1, std::memory_order_relaxed);
    } else {
      counts_.passed.fetch_add(1, std::memory_order_relaxed);
      original_.callBoxed(op, keys, stack);
    }
  }

 private:
  [[gnu::noinline]] bool Serve(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Boxed boxed,
                               c10::Stack& stack) const {
    if ((is_gpu_ && !HasGpuBackend()) || NeedsOtherDefaultFloat(boxed)) return false;
    Arguments arguments;
    const auto route =
        std::ranges::find_if(routes_, [&](const Route& r) { return arguments.Take(r, boxed); });
    if (route == routes_.end()) return false;
    const std::uint64_t hash = CallHash<Detail::kLayouts>(op.schema(), *route, boxed).value();
    Prepared& prepared = RecentCall(hash);
    Call call(*route, boxed, arguments, prepared);
    const bool is_repeated = prepared.hash == hash;
    if (!is_repeated) {
      prepared.hash = 0;
      prepared.plan.reset();
      prepared.is_served = call.Infer() && !call.IsDeclined() &&
                           IsValidInPyTorch(op.schema(), *route, boxed, [&](c10::Stack& probe) {
                             original_.callBoxed(op, keys, &probe);
                           });
      prepared.hash = hash;
    }
    if (!prepared.is_served || !call.CanWrite()) return false;
    if (call.HasOutOfWrongShape()) {
      if (!decides_ties_) return false;
      // PyTorch resizes it, with its own warning. The answer must still be ours.
      c10::Stack copy(boxed.begin(), boxed.end());
      original_.callBoxed(op, keys, &copy);
    }
    if (!call.Run(is_repeated)) return false;
    stack.erase(stack.end() - static_cast<std::ptrdiff_t>(arity_), stack.end());
    for (at::Tensor& result : call.results()) stack.emplace_back(std::move(result));
    return true;
  }

  // Through triops.h, integers are promoted to float32 whatever `torch.get_default_dtype()` is. So
  // with another default, calls that may promote are left to PyTorch.
  bool NeedsOtherDefaultFloat(Boxed boxed) const {
    return promotes_ && c10::get_default_dtype_as_scalartype() != at::kFloat &&
           std::ranges::any_of(boxed, [](const c10::IValue& given) {
             return given.isTensor() && !given.toTensor().is_floating_point();
           });
  }

  c10::SafeKernelFunction original_;
  std::vector<Route> routes_;
  std::size_t arity_;
  Rule rule_;
  CallCounts& counts_;
  bool is_gpu_;
  bool is_above_autograd_;
  bool decides_ties_;
  bool promotes_;
};

// Stands in for `_local_scalar_dense` and `copy_`, by which `item`, `tolist` and `cpu` read a GPU's
// memory. Once they have waited, whatever that memory depends on has recorded its bad data.
class HostRead : public c10::OperatorKernel {
 public:
  explicit HostRead(const c10::OperatorHandle& op)
      : original_(op.getComputedKernelForDispatchKey(c10::DispatchKey::CUDA)),
        arity_(op.schema().arguments().size()) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) {
    const Boxed boxed(stack->data() + stack->size() - arity_, arity_);
    const bool is_copy = arity_ > 1;
    const at::Tensor& source = boxed[is_copy ? 1 : 0].toTensor();
    // A probe would swallow the error.
    const bool reads =
        !is_in_pytorch && source.is_cuda() && (!is_copy || boxed[0].toTensor().is_cpu());
    const triops_device device{kGpu, reads ? source.device().index() : 0};
    original_.callBoxed(op, keys, stack);
    if (reads && HasGpuBackend()) ThrowIfDeferred(triops_check_errors(device, TRIOPS_ALL_STREAMS));
  }

 private:
  c10::SafeKernelFunction original_;
  std::size_t arity_;
};

// Never destroyed: Python ends the take-over while PyTorch's dispatcher still exists.
auto& registrations = *new std::vector<c10::RegistrationHandleRAII>;

template <class Functor>
void Register(const c10::OperatorHandle& op, c10::DispatchKey key,
              std::unique_ptr<Functor> functor) {
  // PyTorch warns once of overriding a kernel. That stays for whoever does it next.
  const c10::WarningUtils::WarnAlways always;
  CatchWarnings([&] {
    registrations.push_back(c10::Dispatcher::singleton().registerImpl(
        op.operator_name(), key, c10::KernelFunction::makeFromBoxedFunctor(std::move(functor)),
        std::nullopt, nullptr, "triops.torch"));
  });
}

c10::OperatorHandle Find(const char* name, const char* overload) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, overload);
}

}  // namespace

// What triops/torch/__init__.py calls.
#pragma GCC visibility push(default)
extern "C" {

// Puts Triops's operator `ours` in the place of ATen's overload. Returns null, or why it cannot.
const char* TakeOver(const char* name, const char* overload, bool is_gpu, const char* ours,
                     const Rule* rule, CallCounts* counts) {
  static std::string why;
  try {
    const triops_operator* found = nullptr;
    TORCH_CHECK(triops_find_operator(ours, &found) == TRIOPS_OK, triops_last_error());
    const c10::OperatorHandle op = Find(name, overload);
    const auto key = is_gpu ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU;
    // With a kernel for the device, a composite operator would no longer be decomposed, and so
    // would lose its gradient. A kernel above autograd keeps that decomposition.
    if (op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) {
      const auto above = is_gpu ? c10::DispatchKey::AutogradCUDA : c10::DispatchKey::AutogradCPU;
      Register(op, above, std::make_unique<Kernel>(op, above, *found, *rule, *counts));
    }
    Register(op, key, std::make_unique<Kernel>(op, key, *found, *rule, *counts));
    return nullptr;
  } catch (const c10::Error& error) {
    return (why = error.what_without_backtrace()).c_str();
  }
}

void WatchHostReads() {
  for (const char* name : {"aten::_local_scalar_dense", "aten::copy_"})
    Register(Find(name, ""), c10::DispatchKey::CUDA, std::make_unique<HostRead>(Find(name, "")));
}

void Restore() { registrations.clear(); }

}  // extern "C"
#pragma GCC visibility pop

}  // namespace triops_torch
