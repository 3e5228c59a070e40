// Runs a language model on Triops alone. It speaks in tokens; generate.py adds the text.
//
//   echo '{"prompts": [[1, 2, 3], [4]], "max_tokens": 2}' | llama FOLDER '{"device": "cpu"}'
//
// It loads the model, and then answers each line of its input with a line for each step.
// docs/llama.md lists the settings, and model.cc is the place to start reading.

#include <infini/ops/error.h>
#include <infini/ops/registry.h>

#include <chrono>
#include <concepts>
#include <functional>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "engine.h"

namespace llama {
namespace {

using nlohmann::json;

// A JSON object whose keys are taken one by one, so that a misspelt one is noticed.
class Settings {
 public:
  explicit Settings(const std::string& text) : object_(json::parse(text).get<json::object_t>()) {}

  template <class T>
  void Take(const char* key, T& value) {
    const auto found = object_.extract(key);
    if (!found) return;
    const json& given = found.mapped();
    try {
      value = given.get<T>();
    } catch (const json::exception& error) {
      throw Error(std::string(key) + ": " + error.what());
    }
    // The library cuts off a fraction, and wraps an integer that does not fit.
    if (!std::floating_point<T> && json(value).dump() != given.dump())
      throw Error(std::string(key) + " is " + given.dump() + "; expected whole numbers in range");
  }

  void RefuseTheRest() const {
    if (!object_.empty()) throw Error("there is no setting " + object_.begin()->first);
  }

 private:
  json::object_t object_;
};

Model Load(const std::string& folder, Settings settings) {
  Architecture architecture = ReadArchitecture(folder);
  std::string device_name = Device::NameOf(BestDevice().type());
  std::string dtype(ToString(architecture.dtype));
  bool has_random_weights = false;
  settings.Take("device", device_name);
  settings.Take("dtype", dtype);
  settings.Take("random_weights", has_random_weights);
  settings.RefuseTheRest();

  architecture.dtype = FloatNamed(dtype);
  const Device device(Device::TypeNamed(device_name));
  if (has_random_weights) return LoadModel(architecture, RandomWeights, device);
  return LoadModel(architecture, std::bind_front(&Checkpoint::Read, Checkpoint(folder)), device);
}

void Answer(const Model& model, Settings settings) {
  Request request;
  bool shows_logits = false;
  settings.Take("prompts", request.prompts);
  settings.Take("max_tokens", request.max_tokens);
  settings.Take("stop_tokens", request.stop_tokens);
  settings.Take("step_tokens", request.step_tokens);
  settings.Take("temperature", request.temperature);
  settings.Take("top_k", request.top_k);
  settings.Take("top_p", request.top_p);
  settings.Take("seed", request.seed);
  settings.Take("logits", shows_logits);
  settings.RefuseTheRest();

  for (Engine engine(model, request); !engine.IsDone();) {
    const auto start = std::chrono::steady_clock::now();
    const std::vector<std::optional<int>> tokens = engine.Advance();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

    json step{{"seconds", time.count()}, {"calls", engine.calls()}, {"done", engine.IsDone()}};
    for (const std::optional<int>& token : tokens)
      step["tokens"].push_back(token ? json(*token) : json());
    if (shows_logits) step["logits"] = ToVector<float>(engine.logits());
    std::cout << step << std::endl;
  }
}

}  // namespace
}  // namespace llama

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) throw llama::Error("usage: llama FOLDER [SETTINGS] < REQUESTS");
  const llama::Model model = llama::Load(argv[1], llama::Settings(argc > 2 ? argv[2] : "{}"));
  for (std::string line; std::getline(std::cin, line);) llama::Answer(model, llama::Settings(line));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "llama: " << error.what() << '\n';
  return 1;
}
