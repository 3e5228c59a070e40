#pragma once

#include "base/pointwise.h"
#include "infini/ops/operator.h"

namespace infini::ops::inline triops_abi {

class Isin;

template <>
struct Schema<Isin> {
  static constexpr const char* kName = "isin";
  static constexpr const char* kDoc =
      "Whether each element equals one of `test_elements`, or with `invert` none. `assume_unique` "
      "has no effect.";
  static constexpr char kElement[] = "element";
  static constexpr char kElements[] = "elements";
  static constexpr char kTestElement[] = "test_element";
  static constexpr char kTestElements[] = "test_elements";
  static constexpr char kAssumeUnique[] = "assume_unique";
  static constexpr char kInvert[] = "invert";

  template <class Elements, class Tests>
  using With = Form<Elements, Tests, Keyword<Default<Ignored<Switch<kAssumeUnique>>, false>>,
                    Keyword<Default<Flag<kInvert>, false>>, Out<arg::kOut>>;
  using Forms =
      FormList<With<In<kElements>, In<kTestElements>>, With<In<kElements>, Number<kTestElement>>,
               With<Number<kElement>, In<kTestElements>>>;
};

// The two have any shapes, and one may be a number. They are compared as in `Eq`, so NaN is in no
// set. `out` has the shape of `elements`, and is bool or uint8.
class Isin : public Operator<Isin> {
 public:
  Isin(const Term& elements, const Term& test_elements, bool invert, const Tensor& out);

  static TensorSpec InferOutput(const Term& elements, Unread test_elements,
                                Unread assume_unique = {}, Unread invert = {});

  virtual void operator()(const Term& elements, const Term& test_elements, bool invert,
                          const Tensor& out) const = 0;
};

}  // namespace infini::ops::inline triops_abi
