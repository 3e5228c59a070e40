// GEMM of bfloat16 in AMX's tile registers. It computes outᵀ = bᵀ aᵀ, since only the instruction's
// left operand may be contiguous along K, as a weight is. So a few rows read `b` in place, and only
// the small `a` is rearranged. For each panel of 32 columns, it sums 32 rows at a time in 2 x 2
// tiles along all of K, and meanwhile prefetches the next panel. Every output adds the same 32
// products at each step, so a row's bits do not depend on M. The hardware has no subnormals,
// which amx_underflow.h makes up for.

#include "cpu/matmul/amx.h"

#if defined(__x86_64__) && defined(__linux__)

#include <cpuid.h>
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <optional>

#include "cpu/matmul/amx_tile.h"
#include "cpu/matmul/amx_underflow.h"
#include "cpu/matmul/tuning.h"
#include "cpu/primitives/memory.h"
#include "cpu/runtime/isa.h"
#include "math/convert.h"
#include "math/divider.h"

namespace infini::ops::inline triops_abi::cpu::matmul::amx {
namespace {

using math::CeilDiv;

constexpr Count kPanelSide = 2 * kTileSide;

// The operand of `ldtilecfg`, for eight tiles of the full size.
struct alignas(kCacheLine) TileConfig {
  std::uint8_t palette = 1;
  std::array<std::uint8_t, 15> reserved{};
  std::array<std::uint16_t, 16> line_bytes{64, 64, 64, 64, 64, 64, 64, 64};
  std::array<std::uint8_t, 16> lines{16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileConfig kTileConfig;

// GCC does not know that the tile instructions access memory.
void CompilerBarrier() { std::atomic_signal_fence(std::memory_order_seq_cst); }

[[TRIOPS_AMX]] inline unsigned FirstLanes(Count count) {
  return _bzhi_u32(~0U, static_cast<unsigned>(std::clamp<Count>(count, 0, kTileDepth)));
}

// Four perfect shuffles of the words transpose the tile.
[[TRIOPS_AMX, gnu::always_inline]] inline void Transpose(Tile& tile) {
  const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    Tile next;
#pragma GCC unroll 8
    for (int i = 0; i < kTileSide / 2; ++i) {
      next.lines[2 * i] = _mm512_permutex2var_epi32(tile.lines[i], low, tile.lines[i + 8]);
      next.lines[2 * i + 1] = _mm512_permutex2var_epi32(tile.lines[i], high, tile.lines[i + 8]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kTileSide; ++i) tile.lines[i] = next.lines[i];
  }
}

// Part of a factor: `count` of its rows or columns, `pitch` apart, with `k` elements each.
struct Vectors {
  const Half* data;
  Count count, pitch, k, k_stride;
};

// What a line of a tile holds: one vector, for the left operand, or one pair of K from each.
enum class Lines { kVectors, kPairs };

// Packs the first 16 vectors by 32 of K, with zeros beyond the ends.
[[TRIOPS_AMX]] void PackTile(Vectors from, Lines wanted, Tile& to) {
  std::array<Half, kTileSide * kTileDepth> gathered;
  if (from.k_stride != 1 && from.pitch != 1) {
    for (Count i = 0; i < std::min(from.count, kTileSide); ++i) {
      for (Count l = 0; l < std::min(from.k, kTileDepth); ++l)
        gathered[i * kTileDepth + l] = from.data[i * from.pitch + l * from.k_stride];
    }
    from = {gathered.data(), from.count, kTileDepth, from.k, 1};
  }
  const Lines loaded = from.k_stride == 1 ? Lines::kVectors : Lines::kPairs;
  Tile tile;
  if (loaded == Lines::kVectors) {
    const __mmask32 mask = FirstLanes(from.k);
#pragma GCC unroll 16
    for (Count i = 0; i < kTileSide; ++i) {
      tile.lines[i] = i < from.count ? _mm512_maskz_loadu_epi16(mask, from.data + i * from.pitch)
                                     : _mm512_setzero_si512();
    }
  } else {
    const auto mask = static_cast<__mmask16>(FirstLanes(from.count));
    const auto load = [&](Count l) __attribute__((target("avx512f,avx512bw,avx512vl"))) {
      if (l >= from.k) return __v16su{};
      const __m256i halves = _mm256_maskz_loadu_epi16(mask, from.data + l * from.k_stride);
      return reinterpret_cast<__v16su>(_mm512_maskz_cvtepu16_epi32(mask, halves));
    };
#pragma GCC unroll 16
    for (Count i = 0; i < kTileSide; ++i)
      tile.lines[i] = reinterpret_cast<__m512i>(load(2 * i) | load(2 * i + 1) << 16);
  }
  if (loaded != wanted) Transpose(tile);
#pragma GCC unroll 16
  for (Count i = 0; i < kTileSide; ++i) to.lines[i] = tile.lines[i];
}

// Prefetches vectors that are contiguous along K, in the order of memory and over several calls.
class Prefetcher {
 public:
  Prefetcher(const Vectors& vectors, Count calls)
      : vectors_(vectors),
        lines_per_call_(CeilDiv(vectors.count * CeilDiv(vectors.k, kTileDepth), calls)) {}

  void Advance() {
    for (Count line = 0; line < lines_per_call_ && vector_ < vectors_.count; ++line) {
      Prefetch(vectors_.data, vector_ * vectors_.pitch + l_);
      l_ += kTileDepth;
      if (l_ < vectors_.k) continue;
      l_ = 0;
      ++vector_;
    }
  }

 private:
  Vectors vectors_;
  Count lines_per_call_;
  Count vector_ = 0, l_ = 0;
};

// Packs all of `from` as [group of 16 vectors][step of K], and reads it in the order of its memory.
void Pack(const Vectors& from, Lines wanted, Tile* to) {
  const Count groups = CeilDiv(from.count, kTileSide);
  const Count steps = CeilDiv(from.k, kTileDepth);
  const bool is_along_k = std::abs(from.k_stride) < std::abs(from.pitch);
  for (Count outer = 0; outer < (is_along_k ? groups : steps); ++outer) {
    // Across the vectors, the runs of memory are too short for the hardware's prefetcher.
    const Count ahead = (outer + 1) * kTileDepth;
    Prefetcher next(
        from.pitch == 1 && !is_along_k && ahead < from.k
            ? Vectors{from.data + ahead * from.k_stride, std::min(from.k - ahead, kTileDepth),
                      from.k_stride, from.count, 1}
            : Vectors{},
        groups);
    for (Count inner = 0; inner < (is_along_k ? steps : groups); ++inner) {
      next.Advance();
      const Count group = is_along_k ? outer : inner;
      const Count step = is_along_k ? inner : outer;
      const Count i = group * kTileSide;
      const Count l = step * kTileDepth;
      PackTile({from.data + i * from.pitch + l * from.k_stride, from.count - i, from.pitch,
                from.k - l, from.k_stride},
               wanted, to[group * steps + step]);
    }
  }
}

// Multiplies a panel by one or two groups of packed rows. `sums` is [column group][row group], and
// each of its lines is a column. Registers 0 to 3 hold those, 4 and 5 `b`, and 6 and 7 `a`.
[[TRIOPS_AMX, gnu::always_inline]] inline void MultiplyPanel(const Panel& panel, const Tile* rows,
                                                             bool has_two_groups, Count steps,
                                                             Prefetcher& next, Tile (&sums)[2][2]) {
  CompilerBarrier();
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (Count step = 0; step < steps; ++step) {
    const char* const columns = panel.data + step * panel.step_pitch;
    _tile_loadd(4, columns, panel.line_pitch);
    _tile_stream_loadd(6, rows + step, kCacheLine);
    _tile_dpbf16ps(0, 4, 6);
    if (has_two_groups) {
      _tile_stream_loadd(7, rows + steps + step, kCacheLine);
      _tile_dpbf16ps(1, 4, 7);
    }
    if (panel.groups == 2) {
      _tile_loadd(5, columns + panel.group_pitch, panel.line_pitch);
      _tile_dpbf16ps(2, 5, 6);
      if (has_two_groups) _tile_dpbf16ps(3, 5, 7);
    }
    next.Advance();
  }
  _tile_stored(0, &sums[0][0], kCacheLine);
  _tile_stored(1, &sums[0][1], kCacheLine);
  _tile_stored(2, &sums[1][0], kCacheLine);
  _tile_stored(3, &sums[1][1], kCacheLine);
  CompilerBarrier();
}

// Writes alpha sums + beta out to the tile of `out` at (`row`, `column`).
[[TRIOPS_AMX]] void StoreTile(const base::MatmulLayout& layout, const base::MatmulData& data,
                              const Tile& sums, Count row, Count column) {
  const bool is_by_rows = layout.IsDense(kOut, kN);
  const Count rows = layout.size(kM) - row;
  const Count columns = layout.size(kN) - column;
  Tile tile;
#pragma GCC unroll 16
  for (Count i = 0; i < kTileSide; ++i) tile.lines[i] = sums.lines[i];
  if (is_by_rows) Transpose(tile);
  const Count lines = is_by_rows ? rows : columns;
  const Count pitch = layout.stride(kOut, is_by_rows ? kM : kN);
  const auto mask = static_cast<__mmask16>(FirstLanes(is_by_rows ? columns : rows));
  const __m512 alpha = _mm512_set1_ps(math::FromBits<float>(data.alpha));
  const __m512 beta = _mm512_set1_ps(math::FromBits<float>(data.beta));
  const bool has_addend = data.pointers[kAddend] != nullptr;
  float* const out = static_cast<float*>(data.pointers[kOut]) + row * layout.stride(kOut, kM) +
                     column * layout.stride(kOut, kN);
#pragma GCC unroll 16
  for (Count i = 0; i < kTileSide; ++i) {
    if (i >= lines) break;
    __m512 line = _mm512_mul_ps(alpha, _mm512_castsi512_ps(tile.lines[i]));
    if (has_addend)
      line = _mm512_fmadd_ps(beta, _mm512_maskz_loadu_ps(mask, out + i * pitch), line);
    _mm512_mask_storeu_ps(out + i * pitch, mask, line);
  }
}

Vectors VectorsOf(const base::MatmulLayout& layout, std::size_t operand, const void* data) {
  const base::MatmulAxis axis = operand == kA ? kM : kN;
  return {static_cast<const Half*>(data), layout.size(axis), layout.stride(operand, axis),
          layout.size(kK), layout.IsDense(operand, kK) ? 1 : layout.stride(operand, kK)};
}

[[TRIOPS_AMX]] void MultiplyPanels(const base::MatmulLayout& layout, const base::MatmulData& data) {
  const Vectors b = VectorsOf(layout, kB, data.pointers[kB]);
  const auto columns_from = [&](Count column) {
    if (column >= b.count) return Vectors{};
    return Vectors{b.data + column * b.pitch, std::min(b.count - column, kPanelSide), b.pitch, b.k,
                   b.k_stride};
  };
  const Count rows = layout.size(kM);
  const Count steps = CeilDiv(b.k, kTileDepth);
  Tile packed[2 * kAmxTileK / kTileDepth];
  if (b.k_stride == 1) Prefetcher(columns_from(0), 1).Advance();
  const auto* const a = static_cast<const Tile*>(data.pointers[kA]);
  std::array<Ranges, kAmxTileM / kTileSide> row_ranges;
  for (Count group = 0; group * kTileSide < rows; ++group)
    row_ranges[group] = RangesOfRows(a + group * steps, steps);
  _tile_loadconfig(&kTileConfig);
  for (Count column = 0; column < b.count; column += kPanelSide) {
    // A panel that is read again is packed: in place, its lines may share a set of the cache.
    const Vectors columns = columns_from(column);
    constexpr Count kBytes = sizeof(Half);
    Panel panel{reinterpret_cast<const char*>(columns.data), b.pitch * kBytes, kCacheLine,
                kTileSide * b.pitch * kBytes, CeilDiv(columns.count, kTileSide)};
    if (rows > kPanelSide || b.k_stride != 1 || b.k % kTileDepth != 0 ||
        columns.count % kTileSide != 0) {
      Pack(columns, Lines::kVectors, packed);
      panel = {reinterpret_cast<const char*>(packed), kCacheLine, sizeof(Tile),
               steps * Count{sizeof(Tile)}, panel.groups};
    }
    Prefetcher next(b.k_stride == 1 ? columns_from(column + kPanelSide) : Vectors{},
                    CeilDiv(rows, kPanelSide) * steps);
    std::optional<UnderflowRepair> underflow;
    for (Count row = 0; row < rows; row += kPanelSide) {
      Tile sums[2][2];
      MultiplyPanel(panel, a + row / kTileSide * steps, row + kTileSide < rows, steps, next, sums);
      if (row == 0) underflow.emplace(panel, steps);  // The panel is in the cache by now.
      for (Count c = 0; c < panel.groups; ++c) {
        for (Count r = 0; r < 2 && row + r * kTileSide < rows; ++r) {
          const Count group = row / kTileSide + r;
          underflow->Repair(c, a + group * steps, row_ranges[group], sums[c][r]);
          StoreTile(layout, data, sums[c][r], row + r * kTileSide, column + c * kTileSide);
        }
      }
    }
  }
  _tile_release();
}

bool Enable() {
  constexpr unsigned kBFloat16AndTiles = 1U << 22 | 1U << 24;  // In EDX of CPUID's leaf 7.
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, from Linux 5.16 on.
  constexpr int kTileData = 18;               // The number of that state for XSAVE.
  const char* const limit = std::getenv("TRIOPS_CPU_ISA");
  if (ChosenIsa() != Isa::kAvx512 || (limit != nullptr && *limit != '\0')) return false;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 &&
         (edx & kBFloat16AndTiles) == kBFloat16AndTiles &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

}  // namespace

bool IsAvailable() {
  static const bool is_available = Enable();
  return is_available;
}

void PackRows(const base::MatmulLayout& layout, const void* a, void* packed) {
  Pack(VectorsOf(layout, kA, a), Lines::kPairs, static_cast<Tile*>(packed));
}

void Multiply(const base::MatmulLayout& layout, const base::MatmulData& data) {
  MultiplyPanels(layout, data);
}

}  // namespace infini::ops::inline triops_abi::cpu::matmul::amx

#else

#include <cstdlib>

namespace infini::ops::inline triops_abi::cpu::matmul::amx {

bool IsAvailable() { return false; }
void PackRows(const base::MatmulLayout&, const void*, void*) { std::abort(); }
void Multiply(const base::MatmulLayout&, const base::MatmulData&) { std::abort(); }

}  // namespace infini::ops::inline triops_abi::cpu::matmul::amx

#endif
