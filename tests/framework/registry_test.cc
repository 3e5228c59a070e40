// A vendor's view: a new device type with one operator, written against the public headers alone.

#include <gtest/gtest.h>
#include <infini/ops.h>

#include <atomic>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "support/refusal.h"

namespace infini::ops::testing {
namespace {

using enum DataType;

struct Observed {
  std::atomic<int> made = 0;
  std::atomic<int> alive = 0;
  int scratch_blocks = 0;
  std::string call;
  Handle handle;
} observed;

class ToyRuntime final : public Runtime {
 public:
  std::string DeviceName(int /*device*/) override { return "Toy"; }
  void* AllocateScratch(std::size_t size, void* stream) override {
    ++observed.scratch_blocks;
    return Runtime::AllocateScratch(size, stream);
  }
};

// NOLINTBEGIN(performance-unnecessary-value-param): the contract passes by value.
template <int kVersion>
class ToyIndexFill final : public IndexFill {
 public:
  using IndexFill::IndexFill;
  ~ToyIndexFill() override { --observed.alive; }

  std::size_t workspace_size_in_bytes() const override { return 100; }

  void operator()(const Tensor /*input*/, const Tensor /*index*/, const double value,
                  const int64_t /*dim*/, Tensor /*out*/) const override {
    Note("double " + std::to_string(value) + " after " + std::to_string(value_));
  }

  void operator()(const Tensor /*input*/, const Tensor /*index*/, const Tensor value,
                  const int64_t /*dim*/, Tensor /*out*/) const override {
    Note(value.ToString());
  }

 private:
  void Note(const std::string& value) const {
    EXPECT_TRUE(input_shape_ == out_shape_ && input_strides_ == out_strides_ &&
                input_type_ == out_type_);
    EXPECT_TRUE(index_shape_.size() == index_strides_.size() && index_type_ == kInt64);
    EXPECT_TRUE(value_shape_.empty() && value_strides_.empty() && value_type_ != kBool);
    observed.handle = handle();
    observed.call = "v" + std::to_string(kVersion) + (config().deterministic() ? "" : " loose") +
                    ", dim " + std::to_string(dim_) + ", device " + std::to_string(device_index_) +
                    ", " + value;
  }

  int serial_ = (++observed.alive, ++observed.made);
};
// NOLINTEND(performance-unnecessary-value-param)

Device Toy() {
  static const Device::Type type = [] {
    const Device::Type added = Device::TypeNamed("toy");
    Registry::Global().AddRuntime(added, std::make_unique<ToyRuntime>());
    Registry::Global().Add<IndexFill, ToyIndexFill<0>>(added);
    Registry::Global().Add<IndexFill, ToyIndexFill<1>>(added, 1);
    return added;
  }();
  return {type};
}

std::string Lack(const std::function<void()>& call) {
  try {
    call();
  } catch (const UnsupportedError& error) {
    return error.what();
  }
  return "nothing lacking";
}

class RegistryTest : public ::testing::Test {
 protected:
  std::vector<float> data_ = std::vector<float>(6);
  std::int64_t position_ = 0;
  Tensor x_{data_.data(), {2, 3}, kFloat32, Toy()};
  Tensor index_{&position_, {1}, kInt64, Toy()};
};

template <class... Arguments>
concept CanGather = requires(Arguments... arguments) { Gather::Call(arguments...); };

static_assert(std::is_base_of_v<Operator<IndexFill>, IndexFill> && std::is_abstract_v<IndexFill>);
static_assert(CanGather<Tensor, Tensor, int, bool, Tensor>);
static_assert(!CanGather<Tensor, Tensor, int, int, Tensor>, "no number binds to a bool");
static_assert(!CanGather<Tensor, Tensor, double, Tensor>, "no float binds to a dim");

TEST_F(RegistryTest, TheDeviceAndTheConfigPickTheImplementation) {
  (*IndexFill::Make(x_, index_, 2.0, -1, x_))(x_, index_, 3.0, -1, x_);
  EXPECT_EQ(observed.call, "v0, dim 1, device 0, double 3.000000 after 2.000000");
  Config config;
  config.set_implementation_index(1);
  config.set_deterministic(false);
  IndexFill::Call(Handle{}, config, x_, index_, 7, 0, x_);
  EXPECT_EQ(observed.call, "v1 loose, dim 0, device 0, int64[] on cpu:0");
}

TEST_F(RegistryTest, ACallSeesItsHandleOrPooledScratch) {
  std::vector<char> workspace(100);
  Handle handle(&position_);
  handle.set_workspace(workspace.data());
  handle.set_workspace_size_in_bytes(workspace.size());
  observed.scratch_blocks = 0;
  IndexFill::Call(handle, x_, index_, 0.0, 0, x_);
  EXPECT_EQ(observed.handle.stream(), &position_);
  EXPECT_EQ(observed.handle.workspace(), workspace.data());
  EXPECT_EQ(observed.scratch_blocks, 0);
  IndexFill::Call(x_, index_, 0.0, 0, x_);
  EXPECT_EQ(observed.handle.stream(), nullptr);
  EXPECT_EQ(observed.handle.workspace_size_in_bytes(), 100U);
  EXPECT_EQ(observed.scratch_blocks, 1);
}

TEST_F(RegistryTest, TheCacheIgnoresNumbersAndPointers) {
  IndexFill::Call(x_, index_, 1.0, 1, x_);
  const int made = observed.made;
  std::vector<float> other(6);
  IndexFill::Call(x_.WithData(other.data()), index_, 2.0, 1, x_);
  IndexFill::Call(x_, index_, 3, 1, x_);
  EXPECT_EQ(observed.made, made);
  IndexFill::Call(x_.Transpose(0, 1), index_, 1.0, 1, x_.Transpose(0, 1));
  EXPECT_EQ(observed.made, made + 1);
}

TEST_F(RegistryTest, TheCacheIsBoundedAndKeepsWhatIsInUse) {
  IndexFill::Call(x_, index_, 1.0, 0, x_);
  const int made = observed.made;
  constexpr int kShapes = 20000;
  for (std::size_t size = 1; size <= kShapes; ++size) {
    const Tensor empty{nullptr, {size, 0}, kFloat32, Toy()};
    IndexFill::Call(empty, index_, 1.0, 0, empty);
    IndexFill::Call(x_, index_, 1.0, 0, x_);
  }
  EXPECT_EQ(observed.made, made + kShapes);
  EXPECT_LE(observed.alive, 2048);
}

TEST_F(RegistryTest, WhatIsMissingOrTakenIsNamedWithWhatThereIs) {
  Config config;
  config.set_implementation_index(5);
  EXPECT_EQ(Lack([&] { IndexFill::Make(config, x_, index_, 0.0, 0, x_); }),
            "index_fill: the toy backend has no implementation 5; it has: 0, 1");
  EXPECT_EQ(Lack([&] { Zero::Make(x_); }),
            "zero: the toy backend lacks this operator; it has: index_fill");
  EXPECT_TRUE(Refusal([&] {
                Zero::Make({nullptr, {}, kBool, Device::TypeNamed("absent")});
              }).starts_with("zero: there is no absent backend; the backends are: cpu"));
  EXPECT_EQ(Refusal([&] { Registry::Global().Add<IndexFill, ToyIndexFill<0>>(Toy().type()); }),
            "index_fill: implementation 0 for toy is already registered; taken are: 0, 1");
}

TEST_F(RegistryTest, TellsTheBackendsTheirDevicesAndTheirOperators) {
  const std::vector<BackendInfo> backends = Backends();
  EXPECT_EQ(backends.front().name, "cpu");
  EXPECT_EQ(backends.front().devices.size(), 1U);
  EXPECT_EQ(backends.front().operators.front(), "abs");
  for (const BackendInfo& backend : backends) {
    const bool is_toy = backend.type == Toy().type();
    if (backend.type > Device::Type::kAmd && !is_toy) continue;
    EXPECT_EQ(backend.operators,
              is_toy ? std::vector<std::string>{"index_fill"} : backends.front().operators)
        << backend.name;
  }
}

}  // namespace
}  // namespace infini::ops::testing
