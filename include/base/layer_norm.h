#pragma once

// `RmsNorm`, `FusedAddRmsNorm` and `LayerNorm`, for floats. The half types are computed in float32
// and rounded once, and no square overflows or underflows. `weight` and `bias` may have any
// floating-point dtype. `eps` may not be negative.

#include <array>
#include <optional>

#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

namespace detail {

struct NormSchema {
  static constexpr char kEps[] = "eps";

  // Not every compiler takes a `double` as the argument of a template.
  template <int kMillionths>
  struct Eps : Default<Attribute<kEps, double>, kMillionths> {
    static constexpr double kDefault = kMillionths / 1e6;
    static schema::Held<double, false> Value() { return kDefault; }
  };
};

}  // namespace detail

class RmsNorm;

template <>
struct Schema<RmsNorm> : detail::NormSchema {
  static constexpr const char* kName = "rms_norm";
  static constexpr const char* kDoc =
      "`input / sqrt(mean(input ** 2) + eps) * weight`, over the last dimension.";
  using Forms =
      FormList<Form<Elementwise<arg::kInput>, InOrNone<arg::kWeight>, Eps<1>, Out<arg::kOut>>>;
};

// input / sqrt(mean(input^2) + eps) * weight, over the last dimension, for which `weight` has an
// element each.
class RmsNorm : public Operator<RmsNorm> {
 public:
  RmsNorm(const Tensor& input, const std::optional<Tensor>& weight, double eps, const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, Unread weight = {}, Unread eps = {});

  virtual void operator()(const Tensor& input, const std::optional<Tensor>& weight, double eps,
                          const Tensor& out) const = 0;
};

class FusedAddRmsNorm;

template <>
struct Schema<FusedAddRmsNorm> : detail::NormSchema {
  static constexpr const char* kName = "fused_add_rms_norm";
  static constexpr const char* kDoc =
      "In place: `residual += input`, and then `input` becomes the `rms_norm` of `residual`.";
  static constexpr char kResidual[] = "residual";
  using Forms =
      FormList<Form<InOut<arg::kInput>, InOut<kResidual>, InOrNone<arg::kWeight>, Eps<1>>>;
};

// Gives the bits of an `Add` into `residual`, followed by an `RmsNorm` of that into `input`. The
// two have one shape and dtype.
class FusedAddRmsNorm : public Operator<FusedAddRmsNorm> {
 public:
  FusedAddRmsNorm(const Tensor& input, const Tensor& residual, const std::optional<Tensor>& weight,
                  double eps);

  static std::array<TensorSpec, 0> InferOutput(Unread /*input*/, Unread /*residual*/,
                                               Unread /*weight*/, Unread /*eps*/ = {}) {
    return {};
  }

  virtual void operator()(const Tensor& input, const Tensor& residual,
                          const std::optional<Tensor>& weight, double eps) const = 0;
};

class LayerNorm;

template <>
struct Schema<LayerNorm> : detail::NormSchema {
  static constexpr const char* kName = "layer_norm";
  static constexpr const char* kDoc =
      "`(input - mean) / sqrt(var + eps) * weight + bias`, over the last dimensions, whose sizes "
      "are `normalized_shape`.";
  static constexpr char kBias[] = "bias";
  static constexpr char kNormalizedShape[] = "normalized_shape";
  using Forms =
      FormList<Form<Elementwise<arg::kInput>, FrontEndDefault<InOrNone<arg::kWeight>, nullptr>,
                    FrontEndDefault<InOrNone<kBias>, nullptr>,
                    MovedTo<1, DimList<kNormalizedShape>>, Eps<10>, Out<arg::kOut>>>;
};

// (input - mean) / sqrt(variance + eps) * weight + bias, over the last dimensions. Their sizes are
// `normalized_shape`, which is also the shape of `weight` and `bias`. The variance has no
// correction, and loses no digits to a large mean.
class LayerNorm : public Operator<LayerNorm> {
 public:
  LayerNorm(const Tensor& input, const std::optional<Tensor>& weight,
            const std::optional<Tensor>& bias, const Dims& normalized_shape, double eps,
            const Tensor& out);

  static TensorSpec InferOutput(const Tensor& input, Unread weight = {}, Unread bias = {},
                                Unread normalized_shape = {}, Unread eps = {});

  virtual void operator()(const Tensor& input, const std::optional<Tensor>& weight,
                          const std::optional<Tensor>& bias, const Dims& normalized_shape,
                          double eps, const Tensor& out) const = 0;
};

}  // namespace infini::ops::inline triops_abi
