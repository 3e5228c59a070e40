#pragma once

// The program of each operator. A program numbers its tensors in the order of these parameters.
//
// A row-major matrix is the column-major matrix of its transpose, and most routines have a form for
// that. Then the only copy is the one that keeps the input from being overwritten.

#include "base/lstsq.h"
#include "ops/linalg/program.h"

namespace infini::ops::inline triops_abi::base {

Program SolveProgram(const Tensor& a, const Tensor& b, const Tensor& out, bool left);
Program SolveTriangularProgram(const Tensor& a, const Tensor& b, const Tensor& out, bool upper,
                               bool left, bool unitriangular);
Program InvProgram(const Tensor& a, const Tensor& out);

Program CholeskyProgram(const Tensor& a, const Tensor& out, bool upper);
Program CholeskySolveProgram(const Tensor& factor, const Tensor& b, const Tensor& out, bool upper);
Program CholeskyInverseProgram(const Tensor& factor, const Tensor& out, bool upper);

// `q` has one dimension if it is not wanted.
Program QrProgram(const Tensor& a, const Tensor& r, const Tensor& q);
Program GeqrfProgram(const Tensor& a, const Tensor& factors, const Tensor& tau);

struct LstsqOptions {
  linalg::Lstsq::Driver driver;
  bool needs_full_rank;  // Whether "gels" treats a deficient rank as bad data.
  double rcond;
  bool has_rcond;
};
Program LstsqProgram(const Tensor& a, const Tensor& b, const Tensor& solution,
                     const Tensor& residuals, const Tensor& rank, const Tensor& singular_values,
                     const LstsqOptions& options);

Program EighProgram(const Tensor& a, const Tensor& values, const Tensor& vectors, bool upper);
Program EigProgram(const Tensor& a, const Tensor& values, const Tensor& vectors);
// `routine` is `kGesvd`, `kGesdd` or `kGesvdj`.
Program SvdProgram(const Tensor& a, const Tensor& u, const Tensor& s, const Tensor& vh,
                   Routine routine);

}  // namespace infini::ops::inline triops_abi::base
