#include <infini/ops.h>

#include <cstdint>
#include <vector>

int main() {
  using namespace infini::ops;
  std::vector<float> data{1, 2, 3, 4, 5, 6};
  const std::int64_t column = -1;
  const Tensor x{data.data(), {2, 3}, DataType::kFloat32};
  IndexFill::Call(x, Tensor{&column, {1}, DataType::kInt64}, 0.0, 1, x);
  return data == std::vector<float>{1, 2, 0, 4, 5, 0} ? 0 : 1;
}
