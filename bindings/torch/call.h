#pragma once

// One served call: its results, its workspace and its stream.

#include <ATen/EmptyTensor.h>
#include <ATen/Parallel.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/empty_strided.h>
#include <triops.h>

#include <exception>
#include <span>
#include <utility>

#include "arguments.h"
#include "recent_calls.h"

// The symbol is weak because a PyTorch without GPUs lacks it. Unlike c10's function, it needs no
// header of CUDA.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] std::int32_t aoti_torch_get_current_cuda_stream(std::int32_t device,
                                                                         void** stream);

namespace triops_torch {

// Throws the bad data that a GPU has recorded in an earlier call, if that is what `status` reports.
inline void ThrowIfDeferred(triops_status status) {
  if (status == TRIOPS_OK || !triops_last_error_is_deferred()) return;
  TORCH_CHECK_INDEX(status != TRIOPS_INDEX_ERROR, triops_last_error());
  TORCH_CHECK(false, triops_last_error());
}

class Call {
 public:
  // `prepared` has the layouts of the results, or gets them from `Infer`.
  Call(const Route& route, Boxed boxed, Arguments& arguments, Prepared& prepared)
      : route_(route),
        form_(*route.form),
        boxed_(boxed),
        arguments_(arguments),
        prepared_(prepared),
        layouts_(prepared.layouts) {}

  // False if Triops refuses the inputs.
  bool Infer() {
    if (count() > kMaxResults ||
        triops_infer_outputs(&form_, arguments_.values(), form_.input_count, layouts_, count()) !=
            TRIOPS_OK)
      return false;
    if (IsTransposed(0)) SetStrides(SizesOf(layouts_[0].tensor), true, layouts_[0].strides);
    return true;
  }

  // Whether the call is left to PyTorch because of one of the `Quirks`.
  bool IsDeclined() const {
    return route_.quirks.declines(boxed_) ||
           (route_.quirks.divides && device().is_cuda() &&
            !at::isFloatingType(ScalarTypeOf(layouts_[0].tensor.dtype)));
  }

  // Whether Triops can write to the caller's tensors as PyTorch would.
  bool CanWrite() const {
    for (std::size_t i = 0; i < count(); ++i) {
      const at::Tensor* const out = Given(i);
      if (out == nullptr) continue;
      if (!IsPlain(*out) || out->device() != device() || out->scalar_type() != DtypeOfResult(i))
        return false;
      if ((IsSizedByData(i) || HasWrongShape(i)) && (Source(i) == 0 || SharesMemory(Source(i))))
        return false;
    }
    return true;
  }

  // Whether an `out` has elements, but another shape. Some of PyTorch's kernels warn of that.
  bool HasOutOfWrongShape() const {
    for (std::size_t i = 0; i < count(); ++i) {
      if (Given(i) != nullptr && !IsSizedByData(i) && HasWrongShape(i) && Given(i)->numel() != 0)
        return true;
    }
    return false;
  }

  // Whether these results of PyTorch's have the dtypes, shapes and strides of ours.
  bool IsLike(const c10::Stack& results) const {
    for (std::size_t i = 0; i < count(); ++i) {
      const at::Tensor& theirs = results[i].toTensor();
      const c10::IntArrayRef sizes = SizesOf(layouts_[i].tensor);
      if (theirs.scalar_type() != DtypeOfResult(i) ||
          std::cmp_not_equal(theirs.dim(), sizes.size()))
        return false;
      // Some kernels fill a result that nobody has asked for.
      const bool is_unwanted = Result(i).condition != nullptr && sizes == c10::IntArrayRef{0};
      if (!IsSizedByData(i) && !is_unwanted && theirs.sizes() != sizes) return false;
      c10::DimVector strides(StridesOf(layouts_[i].tensor));
      if (IsSizedByData(i)) SetStrides(theirs.sizes(), IsTransposed(i), strides.data());
      for (std::int64_t d = 0; d < theirs.dim() && theirs.numel() > 0; ++d) {
        if (theirs.size(d) > 1 && theirs.stride(d) != strides[d]) return false;
      }
    }
    return true;
  }

  // False if Triops refuses, which it does before it writes anything.
  bool Run(bool is_repeated) {
    for (std::size_t i = 0; i < count(); ++i) {
      if (IsSizedByData(i)) {
        allocations_[i] = {this, &results_[i]};
        arguments_.values()[form_.input_count + i] = {TRIOPS_ALLOCATOR,
                                                      {.allocator = {Allocate, &allocations_[i]}}};
        continue;
      }
      results_[i] = Given(i) ? Resized(*Given(i), layouts_[i].tensor) : Empty(layouts_[i].tensor);
      arguments_.SetTensor(form_.input_count + i, results_[i], true);
    }
    at::Tensor workspace;
    Slot workspace_slot{this, &workspace};
    triops_handle handle{};
    if (device().is_cpu()) {
      at::get_num_threads();  // On a new thread, this applies `torch.set_num_threads`.
    } else {
      aoti_torch_get_current_cuda_stream(device().index(), &handle.stream);
      handle.workspace_allocator = {Allocate, &workspace_slot};
    }
    const triops_value* const values = arguments_.values();
    // A plan for a long list of tensors is large, and the library's cache bounds their total.
    if (triops_plan* plan = nullptr;
        is_repeated && !prepared_.plan && !arguments_.has_long_list()) {
      triops_plan_create(&form_, nullptr, values, form_.parameter_count, &plan);
      prepared_.plan.reset(plan);
    }
    const triops_status status =
        prepared_.plan
            ? triops_plan_run(prepared_.plan.get(), &handle, values, form_.parameter_count)
            : triops_call(&form_, nullptr, &handle, values, form_.parameter_count);
    if (failure_) std::rethrow_exception(failure_);
    ThrowIfDeferred(status);
    if (status != TRIOPS_OK) return false;
    for (std::size_t i = 0; i < count(); ++i) {
      if (IsSizedByData(i)) FinishSizedByData(i);
    }
    return true;
  }

  std::span<at::Tensor> results() { return {results_, count()}; }

 private:
  // Where an allocator of triops.h puts its tensor.
  struct Slot {
    Call* call;
    at::Tensor* tensor;
  };

  static c10::IntArrayRef SizesOf(const triops_tensor& layout) {
    return {layout.shape, static_cast<std::size_t>(layout.ndim)};
  }
  static c10::IntArrayRef StridesOf(const triops_tensor& layout) {
    return {layout.strides, static_cast<std::size_t>(layout.ndim)};
  }

  // Row-major strides, but for a first dimension that `is_transposed` makes the innermost.
  static void SetStrides(c10::IntArrayRef sizes, bool is_transposed, std::int64_t* strides) {
    std::int64_t step = is_transposed ? sizes[0] : 1;
    for (std::size_t d = sizes.size(); d-- > 0;) strides[d] = std::exchange(step, step * sizes[d]);
    if (is_transposed) strides[0] = 1;
  }

  std::size_t count() const { return form_.parameter_count - form_.input_count; }
  int Source(std::size_t i) const { return route_.sources[form_.input_count + i]; }
  // The caller's tensor for a result, or null.
  const at::Tensor* Given(std::size_t i) const {
    return Source(i) == kAbsent ? nullptr : &boxed_[Source(i)].toTensor();
  }
  const triops_parameter& Result(std::size_t i) const {
    return *form_.parameters[form_.input_count + i];
  }
  // Whether the result's size depends on the data.
  bool IsSizedByData(std::size_t i) const { return Result(i).kind == TRIOPS_ALLOCATOR; }
  bool HasWrongShape(std::size_t i) const {
    return Given(i)->sizes() != SizesOf(layouts_[i].tensor);
  }
  bool IsTransposed(std::size_t i) const { return i == 0 && route_.quirks.is_transposed(boxed_); }
  // A result in place keeps its dtype, as that of `x.lt_(y)` does.
  at::ScalarType DtypeOfResult(std::size_t i) const {
    const bool is_in_place =
        Given(i) != nullptr && (Source(i) == 0 || (route_.quirks.has_out_in_place &&
                                                   Given(i)->is_same(boxed_[0].toTensor())));
    return is_in_place ? Given(i)->scalar_type() : ScalarTypeOf(layouts_[i].tensor.dtype);
  }
  at::Device device() const {
    const triops_device own = layouts_[0].tensor.device;
    return own.type == TRIOPS_CPU ? at::kCPU
                                  : at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(own.index));
  }

  // Whether an `out` shares its storage with another argument, whose memory a resize could move.
  bool SharesMemory(int position) const {
    const at::Tensor& out = boxed_[position].toTensor();
    const auto shares = [&](const c10::IValue& other) {
      return &other != &boxed_[position] && other.isTensor() && !IsAbsent(other) &&
             other.toTensor().is_alias_of(out);
    };
    return std::ranges::any_of(boxed_, [&](const c10::IValue& other) {
      return other.isList() ? std::ranges::any_of(other.toListRef(), shares) : shares(other);
    });
  }

  at::Tensor Empty(const triops_tensor& layout) const {
    if (device().is_cpu())
      return at::detail::empty_strided_cpu(SizesOf(layout), StridesOf(layout),
                                           ScalarTypeOf(layout.dtype));
    return at::_ops::empty_strided::redispatch(
        c10::DispatchKeySet(c10::DispatchKey::CUDA),
        c10::fromIntArrayRefKnownNonNegative(SizesOf(layout)),
        c10::fromIntArrayRefKnownNonNegative(StridesOf(layout)), ScalarTypeOf(layout.dtype),
        at::kStrided, device(), std::nullopt);
  }

  static const at::Tensor& Resized(const at::Tensor& out, const triops_tensor& layout) {
    if (at::native::resize_output(out, SizesOf(layout)))
      out.unsafeGetTensorImpl()->set_sizes_and_strides(SizesOf(layout), StridesOf(layout));
    return out;
  }

  static void* Allocate(void* context, const triops_tensor* layout) noexcept {
    const auto [call, tensor] = *static_cast<Slot*>(context);
    try {
      return (*tensor = call->Empty(*layout)).mutable_data_ptr();
    } catch (...) {
      call->failure_ = std::current_exception();
      return nullptr;
    }
  }

  // A result from an allocator is row-major. This moves it to the caller's `out`, or to PyTorch's
  // order.
  void FinishSizedByData(std::size_t i) {
    // Triops does not call the allocator for a result that is not wanted.
    if (!results_[i].defined()) results_[i] = Empty(layouts_[i].tensor);
    if (Given(i) == nullptr && !IsTransposed(i)) return;
    const at::Tensor found = results_[i];
    c10::DimVector strides(found.dim());
    SetStrides(found.sizes(), IsTransposed(i), strides.data());
    triops_tensor layout = ViewOf(found);
    layout.strides = strides.data();
    if (Given(i) != nullptr) {
      if (route_.quirks.resizes_silently && found.is_cuda() && Given(i)->sizes() != found.sizes())
        Given(i)->unsafeGetTensorImpl()->set_sizes_contiguous({0});
      results_[i] = Resized(*Given(i), layout).copy_(found);
    } else if (found.numel() == found.size(0)) {  // Both orders are the same in memory.
      found.as_strided_(found.sizes(), strides);
    } else {
      results_[i] = Empty(layout).copy_(found);
    }
  }

  const Route& route_;
  const triops_form& form_;
  Boxed boxed_;
  Arguments& arguments_;
  Prepared& prepared_;
  triops_output* layouts_;
  at::Tensor results_[kMaxResults];
  Slot allocations_[kMaxResults];
  std::exception_ptr failure_;
};

}  // namespace triops_torch
