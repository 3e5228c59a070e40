// Filters a batch of language-model logits: bans tokens, drops what is under a threshold, and
// selects the candidates that are left. It runs on the best device there is, or on the one that its
// argument names ("cpu", "nvidia", "amd"), and prints the same results on all of them.

#include <infini/ops.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

using namespace infini::ops;

namespace {

constexpr std::size_t kBatch = 64;
constexpr std::size_t kVocabulary = 128256;
constexpr std::size_t kBanned = 30000;
constexpr std::size_t kCapacity = 100000;  // For the candidates of the whole batch.
constexpr double kThreshold = 9.99;

template <class T>
std::vector<T> Download(const Tensor& tensor) {
  std::vector<T> host(tensor.numel());
  Copy::Call(tensor, Tensor{host.data(), tensor.shape(), tensor.dtype()});
  return host;
}

void Run(Device device) {
  std::vector<Buffer> memory;
  const auto allocate = [&](const TensorSpec& spec) {
    return memory.emplace_back(spec.size_in_bytes(), device).View(spec);
  };

  std::mt19937 random(0);
  std::vector<float> scores(kBatch * kVocabulary);
  std::vector<std::int64_t> tokens(kBanned);
  std::generate(scores.begin(), scores.end(),
                [&] { return static_cast<float>(random() % 200000) / 10000 - 10; });
  std::generate(tokens.begin(), tokens.end(), [&] { return random() % kVocabulary; });

  const Tensor logits = allocate({{kBatch, kVocabulary}, DataType::kFloat32});
  const Tensor banned = allocate({{kBanned}, DataType::kInt64});
  Copy::Call(Tensor{scores.data(), logits.shape(), DataType::kFloat32}, logits);
  Copy::Call(Tensor{tokens.data(), banned.shape(), DataType::kInt64}, banned);

  const Tensor allowed = allocate(IndexFill::InferOutput(logits, banned, 1));
  const Tensor kept = allocate(Ge::InferOutput(allowed, kThreshold));
  const Tensor values = allocate({{kCapacity}, DataType::kFloat32});
  const Tensor places = allocate({{kCapacity, 2}, DataType::kInt64});
  const Tensor count = allocate({{}, DataType::kInt64});

  // The count stays on the device, so nothing here waits for it.
  const auto filter = [&](const Handle& handle) {
    IndexFill::Call(handle, logits, banned, -INFINITY, 1, allowed);
    Ge::Call(handle, allowed, kThreshold, kept);
    MaskedSelect::Call(handle, allowed, kept, values, count);
    Nonzero::Call(handle, kept, places, count);
  };
  const Stream stream(device);
  double seconds = INFINITY;
  for (int run = 0; run < 10; ++run) seconds = std::min(seconds, stream.Time(filter));
  stream.Synchronize();  // Throws if a banned token is not in the vocabulary.

  for (const BackendInfo& backend : Backends()) {
    if (backend.type == device.type())
      std::printf("device: %s (%s)\n", device.ToString().c_str(), backend.devices[0].c_str());
  }
  const std::int64_t found = Download<std::int64_t>(count)[0];
  std::printf("%ld of %zu logits are allowed and at least %g; the first are:\n", found,
              logits.numel(), kThreshold);
  const std::int64_t shown = std::min<std::int64_t>(found, 3);
  const auto first_values = Download<float>(values.Slice(0, 0, shown));
  const auto first_places = Download<std::int64_t>(places.Slice(0, 0, shown));
  for (std::size_t i = 0; i < first_values.size(); ++i) {
    std::printf("  row %ld, token %ld: %.4f\n", first_places[2 * i], first_places[2 * i + 1],
                first_values[i]);
  }
  std::printf("time: %.0f us, the best of 10 runs\n", seconds * 1e6);
}

}  // namespace

int main(int argc, char** argv) try {
  Run(argc > 1 ? Device{Device::TypeNamed(argv[1])} : BestDevice());
  return 0;
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
