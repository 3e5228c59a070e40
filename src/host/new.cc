#include "infini/ops/new.h"

#include <algorithm>

#include "core/runtime/fail.h"
#include "host/device_of.h"
#include "infini/ops/buffer.h"

namespace infini::ops::inline triops_abi {

using catalogue::Value;

Device host::DeviceOf(const catalogue::Form& form, std::span<const Value> arguments,
                      std::optional<Device> expected) {
  std::optional<Device> device;
  const auto note = [&](const Tensor& tensor) {
    if (!device || device->IsHost()) device = tensor.device();
  };
  for (const Value& argument : arguments) {
    if (const auto* const tensor = std::get_if<Tensor>(&argument)) note(*tensor);
    if (const auto* const list = std::get_if<std::vector<Tensor>>(&argument))
      std::ranges::for_each(*list, note);
  }
  if (device && expected && device != expected)
    core::Fail(form.op, "the tensors are on {}; expected {}", device->ToString(),
               expected->ToString());
  return device.value_or(expected.value_or(Device()));
}

std::vector<OwnedTensor> detail::CallNew(const Queue& queue, const catalogue::Form& form,
                                         std::vector<Value> arguments) {
  const Device device =
      host::DeviceOf(form, std::span(arguments).first(form.input_count), queue.device);
  const auto is_sized_by_data = [](const auto& result) {
    return result.type == catalogue::Type::kAllocator;
  };
  if (!std::ranges::all_of(form.results(), is_sized_by_data)) form.InferOutputs(arguments);

  // A call never allocates a result that its flags leave out, so each starts out empty.
  std::vector results(form.results().size(), OwnedTensor({0}, DataType::kInt64, device));
  for (std::size_t i = 0; i < results.size(); ++i) {
    Value& argument = arguments[form.input_count + i];
    OwnedTensor& result = results[i];
    if (is_sized_by_data(form.results()[i])) {
      argument = Allocator([&result, device](const TensorSpec& spec) {
        return (result = OwnedTensor(spec, device)).data();
      });
      continue;
    }
    const Tensor layout = std::get<Tensor>(argument);
    const auto memory = std::make_shared<Buffer>(layout.numel() * layout.element_size(), device);
    result = {{memory->data(), layout.shape(), layout.dtype(), device, layout.strides()}, memory};
    argument.emplace<Tensor>(result);
  }
  form.Call(queue.handle, Config(), arguments);
  return results;
}

}  // namespace infini::ops::inline triops_abi
