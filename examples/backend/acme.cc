// A backend from outside the repository. It adds the device "acme", whose memory happens to be the
// host's, with two operators, and a second implementation of `zero` for the CPU.

#include <infini/ops.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

using namespace infini::ops;

namespace {

// The address of the element at a row-major position.
char* At(const Tensor& tensor, std::size_t position) {
  std::ptrdiff_t offset = 0;
  for (std::size_t d = tensor.ndim(); d-- > 0; position /= tensor.shape()[d]) {
    offset += static_cast<std::ptrdiff_t>(position % tensor.shape()[d]) * tensor.strides()[d];
  }
  return static_cast<char*>(tensor.data()) +
         offset * static_cast<std::ptrdiff_t>(tensor.element_size());
}

// As on a GPU, bad data is recorded for its stream and thrown by a later call. Memory and copies
// use the defaults of `Runtime`.
class AcmeRuntime final : public Runtime {
 public:
  std::string DeviceName(int /*device*/) override { return "Acme 1000"; }

  void* CreateStream() override { return new char; }

  void DestroyStream(void* stream) noexcept override {
    const std::lock_guard lock(mutex_);
    // Keep its fault for the report at exit, since a new stream may get the same address.
    if (auto fault = faults_.extract(stream)) orphans_.push_back(std::move(fault.mapped()));
    delete static_cast<char*>(stream);
  }

  void ThrowRecorded(Streams streams) override {
    const std::lock_guard lock(mutex_);
    const auto fault = streams ? faults_.find(*streams) : faults_.begin();
    if (fault == faults_.end()) return;
    IndexError error(faults_.extract(fault).mapped());
    error.set_deferred();
    throw IndexError(error);
  }

  static void Record(void* stream, const std::string& message) {
    const std::lock_guard lock(mutex_);
    faults_.emplace(stream, message);
  }

  static void PrintUncollected() {
    const std::lock_guard lock(mutex_);
    for (const auto& fault : faults_) orphans_.push_back(fault.second);
    for (const std::string& message : orphans_) std::fprintf(stderr, "acme: %s\n", message.c_str());
  }

 private:
  inline static std::mutex mutex_;
  inline static std::map<void*, std::string> faults_;
  inline static std::vector<std::string> orphans_;
};

// The base classes validate the arguments, and the plan checks each call.
class AcmeZero final : public Zero {
 public:
  using Zero::Zero;

  void operator()(const Tensor& out) const override {
    for (std::size_t i = 0; i < out.numel(); ++i) std::memset(At(out, i), 0, out.element_size());
  }
};

class AcmeTake final : public Take {
 public:
  using Take::Take;

  void operator()(const Tensor& input, const Tensor& index, const Tensor& out) const override {
    const auto size = static_cast<std::int64_t>(input.numel());
    for (std::size_t i = 0; i < out.numel(); ++i) {
      const std::int64_t position = index.dtype() == DataType::kInt64
                                        ? *reinterpret_cast<std::int64_t*>(At(index, i))
                                        : *reinterpret_cast<std::int32_t*>(At(index, i));
      if (position >= -size && position < size) {
        std::memcpy(At(out, i), At(input, static_cast<std::size_t>((position + size) % size)),
                    out.element_size());
      } else {
        std::memset(At(out, i), IsFloatingPoint(out.dtype()) ? 0xff : 0,
                    out.element_size());  // NaN.
        AcmeRuntime::Record(handle().stream(), "take: index " + std::to_string(position) +
                                                   " is out of range for size " +
                                                   std::to_string(size));
      }
    }
  }
};

void Register(Registry& registry) {
  const Device::Type acme = Device::TypeNamed("acme");
  registry.AddRuntime(acme, std::make_unique<AcmeRuntime>());
  std::atexit(AcmeRuntime::PrintUncollected);
  registry.Add<Zero, AcmeZero>(acme);
  registry.Add<Take, AcmeTake>(acme);
  registry.Add<Zero, AcmeZero>(Device::Type::kCpu, /*implementation_index=*/1);
}

}  // namespace

TRIOPS_BACKEND(acme, Register)
