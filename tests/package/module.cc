// A user's plugin that has Triops inside. unload.cc loads it.

#include <infini/ops.h>

#include <vector>

// It is large enough to start threads.
extern "C" bool Work() {
  using namespace infini::ops;
  std::vector<float> data(1 << 20);
  Fill::Call(1, Tensor{data.data(), {data.size()}, DataType::kFloat32});
  return data.back() == 1;
}
