// Calls that were drawn with no regard for the rules. Each must be refused, or give what it gives
// on dense and separate copies of its tensors, which the other tests hold against naive loops.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <set>
#include <string>
#include <vector>

#include "fuzz/wild_arguments.h"
#include "support/fixture.h"

namespace infini::ops::testing {
namespace {

// Plans the call, and runs it if it has memory. Returns the error, or "no error".
std::string Attempt(const catalogue::Form& form, const std::vector<catalogue::Value>& arguments,
                    Device device, bool has_memory) {
  try {
    form.Visit(arguments, [&](const detail::Invocation& call) {
      const auto plan = detail::MakePlan(TestedConfig(), call);
      if (has_memory) detail::RunPlan(*plan, {}, call);
    });
    Synchronize(device);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::vector<std::uint8_t> Gathered(const Storage& storage, const std::vector<std::uint8_t>& bytes,
                                   const Tensor& view) {
  std::vector<std::uint8_t> dense;
  for (const std::size_t offset : storage.OffsetsOf(view))
    dense.insert(dense.end(), &bytes[offset], &bytes[offset] + view.element_size());
  return dense;
}

// The layout may change the order of a sum.
void ExpectAlike(const std::vector<std::uint8_t>& got, const std::vector<std::uint8_t>& wanted,
                 DataType dtype) {
  const std::size_t size = ElementSize(dtype);
  const Real tolerance = !IsFloatingPoint(dtype) ? 0 : size == 2 ? 2e-2 : 1e-4;
  for (std::size_t at = 0; at < got.size(); at += size) {
    std::uint64_t bits[2] = {};
    std::memcpy(bits, &got[at], size);
    std::memcpy(bits + 1, &wanted[at], size);
    const Real x = Decode(bits[0], dtype);
    const Real y = Decode(bits[1], dtype);
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    ASSERT_LE(std::abs(x - y), tolerance * (1 + std::abs(y)))
        << "element " << at / size << " is " << x << ", not " << y;
  }
}

void ExpectOnlyOutputsChanged(const catalogue::Form& form, const WildArguments& wild) {
  for (const Storage& storage : wild.storages()) {
    std::vector<std::uint8_t> after = storage.Download();
    for (const std::size_t i : OutputsOf(form, wild.values())) {
      const auto& out = std::get<Tensor>(wild.values()[i]);
      if (wild.StorageOf(out) != &storage) continue;
      for (const std::size_t offset : storage.OffsetsOf(out))
        std::copy_n(&storage.before[offset], out.element_size(), &after[offset]);
    }
    EXPECT_TRUE(after == storage.before) << "memory outside the outputs has changed";
  }
}

void ExpectResultsOfDenseCopies(const catalogue::Form& form, const WildArguments& wild,
                                Device device) {
  std::deque<Storage> copies;
  std::vector<catalogue::Value> dense = wild.values();
  for (catalogue::Value& argument : dense) {
    ForEachTensor(argument, [&](Tensor& tensor) {
      const Storage* const storage = wild.StorageOf(tensor);
      copies.emplace_back(device, storage != nullptr ? Gathered(*storage, storage->before, tensor)
                                                     : std::vector<std::uint8_t>{});
      if (storage != nullptr) tensor = copies.back().buffer.View(tensor.shape(), tensor.dtype());
    });
  }
  ASSERT_EQ(Attempt(form, dense, device, true), "no error");
  for (const std::size_t i : OutputsOf(form, wild.values())) {
    const auto& out = std::get<Tensor>(wild.values()[i]);
    const Storage* const storage = wild.StorageOf(out);
    if (storage == nullptr) continue;
    const auto copy = std::ranges::find(copies, std::get<Tensor>(dense[i]).data(),
                                        [](const Storage& other) { return other.buffer.data(); });
    ExpectAlike(Gathered(*storage, storage->Download(), out), copy->Download(), out.dtype());
  }
}

// Returns whether the call wrote a result.
bool CheckWildCall(Draw& draw, const catalogue::Form& form, Device device) {
  draw.Note(form.op + (", form " + std::to_string(&form - catalogue::Find(form.op).forms.data())));
  std::optional<WildArguments> wild;
  if (Refusal([&] { wild.emplace(draw, device, form); }) != "no error") return false;
  const std::string error = Attempt(form, wild->values(), device, wild->has_memory());
  if (!wild->has_memory()) return false;
  ExpectOnlyOutputsChanged(form, *wild);
  if (error != "no error") return false;
  ExpectResultsOfDenseCopies(form, *wild, device);
  return !wild->storages().empty();
}

DEVICE_SUITE(WildTest);

PROPERTY_TEST(WildTest, ACallIsRefusedOrRight, 5000) {
  CheckWildCall(draw, *AllForms()[draw.Below(AllForms().size())], device());
}

TEST(WildCallsTest, SomeOfEveryOperatorAreValid) {
  std::set<std::string> valid;
  for (const catalogue::Form* form : AllForms()) {
    for (std::uint64_t seed = 0; seed < 20000 && !valid.contains(form->op); ++seed) {
      Draw draw(Device{}, seed);
      if (CheckWildCall(draw, *form, Device{})) valid.insert(form->op);
    }
  }
  const std::vector<std::string> names = Backends().at(0).operators;
  for (const std::string& name : names) EXPECT_TRUE(valid.contains(name)) << name;
}

}  // namespace
}  // namespace infini::ops::testing
