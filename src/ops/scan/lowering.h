#pragma once

#include <cstdint>

#include "base/cumulative.h"
#include "base/logcumsumexp.h"
#include "infini/ops/registry.h"
#include "ops/scan/engine.h"
#include "ops/scan/extreme_scan.h"

namespace infini::ops::inline triops_abi::lowering {

template <class Engines, class Key, base::ScanKind kKind>
class Scan final : public core::WithWorkspace<Key> {
 public:
  using Scan::WithWorkspace::WithWorkspace;

  void operator()(const Tensor& input, std::int64_t /*dim*/, const Tensor& out) const override {
    scanner_.Run({Key::kName, out.device(), Key::handle()}, input, out);
  }

 private:
  typename Engines::Scanner scanner_{Key::kName, kKind,      this->input_,
                                     this->dim_, this->out_, this->workspace_};
};

template <class Engines>
void AddScan(Registry& registry, Device::Type type) {
  registry.Add<Cumsum, Scan<Engines, Cumsum, base::ScanKind::kSum>>(type);
  registry.Add<Cumprod, Scan<Engines, Cumprod, base::ScanKind::kProduct>>(type);
  registry.Add<Logcumsumexp, Scan<Engines, Logcumsumexp, base::ScanKind::kLogSumExp>>(type);
  registry.Add<Cummax, ExtremeScan<Engines, Cummax>>(type);
  registry.Add<Cummin, ExtremeScan<Engines, Cummin>>(type);
}

}  // namespace infini::ops::inline triops_abi::lowering
