// The short forms of the reductions, and what they refuse.

#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "support/fixture.h"

#include "base/all_any.h"
#include "base/dist.h"
#include "base/equal.h"
#include "base/min_max.h"
#include "base/norm.h"
#include "base/renorm.h"
#include "base/sum.h"
#include "base/trace.h"
#include "base/variance.h"

namespace infini::ops::testing {
namespace {

using enum DataType;
using Reals = std::vector<Real>;

DEVICE_SUITE(ReductionArgumentsTest);

DEVICE_TEST(ReductionArgumentsTest, TakesTheShortForms) {
  const Array x = Make(kFloat32, {2, 2}, {1, 7, 3, 5});
  const auto gives = [&](DataType dtype, const Reals& values,
                         const std::function<void(const Tensor&)>& call) {
    Array out = Empty(dtype, values.size() == 1 ? Shape{} : Shape{values.size()});
    call(out);
    return out.Holds(values);
  };
  using Out = const Tensor&;
  EXPECT_TRUE(gives(kFloat32, {16}, [&](Out out) { Sum::Call(x, out); }));
  EXPECT_TRUE(gives(kInt8, {16}, [&](Out out) { Sum::Call(x, {0, 1}, false, kInt8, out); }));
  EXPECT_TRUE(gives(kFloat32, {105}, [&](Out out) { Prod::Call(x, std::nullopt, out); }));
  EXPECT_TRUE(
      gives(kFloat32, {3, 35}, [&](Out out) { Prod::Call(x, 0, false, std::nullopt, out); }));
  EXPECT_TRUE(gives(kFloat64, {4}, [&](Out out) { Mean::Call(x, kFloat64, out); }));
  EXPECT_TRUE(gives(kFloat32, {2, 6}, [&](Out out) { Mean::Call(x, 0, out); }));
  EXPECT_TRUE(
      gives(kFloat32, {5}, [&](Out out) { Var::Call(x, std::nullopt, false, false, out); }));
  EXPECT_TRUE(gives(kFloat32, {10}, [&](Out out) { Var::Call(x, {}, 2, false, out); }));
  EXPECT_TRUE(
      gives(kFloat32, {18, 2}, [&](Out out) { Var::Call(x, 1, std::nullopt, false, out); }));
  EXPECT_TRUE(gives(kFloat32, {7}, [&](Out out) { Max::Call(x, out); }));
  const Tensor top = x.tensor().Select(0, 0);
  const Tensor bottom = x.tensor().Select(0, 1);
  EXPECT_TRUE(gives(kFloat32, {3, 7}, [&](Out out) { Max::Call(top, bottom, out); }));
  EXPECT_TRUE(gives(kFloat32, {1, 5}, [&](Out out) { Min::Call(top, bottom, out); }));
  EXPECT_TRUE(gives(kInt64, {1}, [&](Out out) { Argmax::Call(x, out); }));
  EXPECT_TRUE(gives(kInt64, {0, 1}, [&](Out out) { Argmin::Call(x, 0, out); }));
  EXPECT_TRUE(gives(kFloat32, {16}, [&](Out out) { Norm::Call(x, 1, out); }));
  EXPECT_TRUE(gives(kFloat32, {std::sqrt(84.0F)}, [&](Out out) { Norm::Call(x, out); }));
  EXPECT_TRUE(
      gives(kFloat32, {std::sqrt(84.0F)}, [&](Out out) { linalg::VectorNorm::Call(x, out); }));
  EXPECT_TRUE(gives(kBool, {1}, [&](Out out) { All::Call(x, out); }));
  EXPECT_TRUE(gives(kFloat32, {6}, [&](Out out) { Trace::Call(x, out); }));
  EXPECT_TRUE(gives(kFloat32, {10}, [&](Out out) { Trace::Call(x.tensor().Flip(0), out); }));
  EXPECT_TRUE(gives(kInt64, {200}, [&](Out out) {
    Trace::Call(Make(kInt8, {2, 3}, {100, 1, 2, 3, 100, 4}), out);
  }));
  EXPECT_TRUE(gives(kInt64, {0}, [&](Out out) { Trace::Call(Like(kInt8, {0, 3}), out); }));
}

DEVICE_TEST(ReductionArgumentsTest, RefusesWrongArguments) {
  const Tensor x = Like(kFloat32, {2, 3});
  const Tensor integers = Like(kInt32, {2, 3});
  const Tensor none = Like(kFloat32, {2, 0});
  const Tensor two = Like(kFloat32, {2});
  EXPECT_REFUSED(Sum::Make(x, 1, true, two), "sum: out has shape [2]; expected [2, 1]");
  EXPECT_REFUSED(Sum::Make(x, {1, -1}, two), "sum: dim is [1, -1]; expected dimension 1 only once");
  EXPECT_REFUSED(Prod::Make(x, 2, two), "prod: dim is 2; expected -2 to 1");
  EXPECT_REFUSED(Prod::Make(x, 1, false, kFloat64, two),
                 "prod: out has dtype float32; expected float64, as dtype says");
  EXPECT_REFUSED(Mean::InferOutput(integers),
                 "mean: input has dtype int32; expected a floating-point one");
  EXPECT_REFUSED(Mean::Make(x, Like(kInt32, {})),
                 "mean: out has dtype int32; expected a floating-point one");
  EXPECT_REFUSED(Std::Make(integers, 1, two),
                 "std: input has dtype int32; expected a floating-point one");
  EXPECT_REFUSED(Amax::Make(integers, 1, two), "amax: out has dtype float32; expected int32");
  EXPECT_REFUSED(Amin::Make(none, 1, two),
                 "amin: input has size 0 in dimension 1; expected at least 1");
  EXPECT_REFUSED(Argmax::Make(Like(kInt8, {std::size_t{1} << 32}), Like(kInt32, {})),
                 "argmax: out has dtype int32; expected int64");
  EXPECT_REFUSED(Any::Make(x, 1, two), "any: out has dtype float32; expected bool");
  EXPECT_REFUSED(Norm::Make(none, -1, 1, two),
                 "norm: input has size 0 in dimension 1; expected at least 1");
  EXPECT_REFUSED(linalg::VectorNorm::Make(x, Like(kFloat16, {})),
                 "linalg.vector_norm: out has dtype float16; expected float32 or a wider one");
  EXPECT_REFUSED(Max::Make(x, 1, two, two), "max: max_indices has dtype float32; expected int64");
  EXPECT_REFUSED(Renorm::Make(two, 2, 0, 1, two),
                 "renorm: input has shape [2]; expected two dimensions or more");
  EXPECT_REFUSED(Renorm::Make(x, 0, 0, 1, x), "renorm: p is 0; expected a positive number");
  EXPECT_REFUSED(Renorm::Make(x, 2, 0, -1, x), "renorm: maxnorm is -1; expected 0 or more");
  EXPECT_REFUSED(Dist::InferOutput(integers, integers),
                 "dist: the inputs promote to dtype int32; expected a float");
  EXPECT_REFUSED(Equal::Make(x, x, two), "equal: out has shape [2]; expected []");
  EXPECT_REFUSED(Trace::Make(two, two), "trace: input has shape [2]; expected a matrix");
  const Array kept = Empty(kFloat32, {2});
  EXPECT_REFUSED((*Var::Make(x, 1, 0, false, two))(Empty(kFloat32, {2, 3}), 1, 0.5, false, kept),
                 "var: correction is 0.5; expected 0, which the plan was made for");
}

}  // namespace
}  // namespace infini::ops::testing
