#pragma once

// The public types without the operators, of which each test includes only those that it uses: all
// of them take seconds to compile.

#include "infini/ops/buffer.h"
#include "infini/ops/error.h"
#include "infini/ops/operator.h"
#include "infini/ops/plugin.h"
#include "infini/ops/registry.h"
#include "infini/ops/stream.h"
