"""The generator, on headers in the style of InfiniOps. Usage: generator_test.py COMMAND"""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
STAND_IN = HERE / "stand_in"
sys.path.insert(0, str(HERE.parents[1] / "bindings" / "infiniops"))

from triops_infiniops import headers, mapping
from triops_infiniops.catalogue import Form, Kind, Parameter


def header(name, parameters, members=""):
    return f"""namespace infini::ops {{
        class {name} : public Operator<{name}> {{
         public:
          {name}({parameters}) {{}}
          virtual void operator()({parameters}) const = 0;
          {members}
        }}; }}"""


class Command(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="with space ")
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name).resolve()
        self.out = self.root / "out"

    def run_on(self, checkout, *options):
        arguments = [sys.executable, COMMAND, checkout, self.out, *options]
        return subprocess.run(arguments, capture_output=True, text=True, check=False)

    def generate(self, checkout, *options):
        result = self.run_on(checkout, *options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads((self.out / "ops.json").read_text()), result.stdout

    def checkout(self, **files):
        base = self.root / "checkout" / "src" / "base"
        base.mkdir(parents=True)
        for name, text in files.items():
            (base / f"{name}.h").write_text(text)
        return base.parents[1]

    def test_the_manifest_has_an_adapter_for_each_shared_operator(self):
        manifest, printed = self.generate(STAND_IN)
        self.assertEqual(set(manifest), {path.stem for path in STAND_IN.glob("src/base/*.h")})
        for name, entries in manifest.items():
            path = self.out / "adapters" / f"{name}.h"
            self.assertEqual(entries, [{"path": str(path), "backend": "triops"}])
        self.assertIn("Slot 17 has 15 operator(s) with 17 overload(s)", printed)
        self.assertIn(f"-DINFINI_OPS_OPS={self.out / 'ops.json'}", printed)
        self.assertIn("libtriops.so", (self.out / "link.cmake").read_text())

    def test_the_report_has_what_is_not_mapped_and_what_has_no_effect(self):
        _, printed = self.generate(STAND_IN)
        report = (self.out / "report.txt").read_text()
        for line in (
            "div(Tensor input, Tensor other, bool saturate, Tensor out): Triops has no `saturate`",
            "no plan at construction for tril(Tensor input, bool strict, Tensor out): Triops has no",
            "Triops needs `cache_seqlens` as `optional<Tensor>`",
            "argsort: `stable` has no effect",
            "max: `max_values` is taken for the result `max_indices`",
        ):
            self.assertIn(line, printed)
            self.assertIn(line, report)
        self.assertIn("  topk\n", report.split("Not in InfiniOps")[1])

    def test_an_operator_that_cannot_be_mapped_is_left_out_with_the_reason(self):
        unary = "const Tensor input, Tensor out"
        eig = "const Tensor input, Tensor eigenvalues, Tensor eigenvectors"
        checkout = self.checkout(
            abs=header("Abs", unary),
            linalg_eig=header("Eig", eig),
            gemm=header("Gemm", unary),
            neg="class Neg {};",
            sin=header("Sin", unary, "virtual int Cost() = 0;"),
            cos=header("Cos", unary, "Cos(const Tensor input, float scale, Tensor out) {}"),
            tan=header("Tan", "const Tensor, Tensor out"),
            mm=header("Mm", unary),
            flash_attn_varlen_func=header("Varlen", "const Tensor q, bool sinks, Tensor out"),
            tril=header("Tril", "const Tensor input, double diagonal, Tensor out"),
            topk=header("Topk", "const Tensor input, int64_t k, Tensor values"),
            kthvalue=header("Kth", "const Tensor input, std::optional<int> k, Tensor a, Tensor b"),
            mode=header("Mode", "const Tensor input, Tensor indices, Tensor modes"),
        )
        manifest, printed = self.generate(checkout)
        self.assertEqual(list(manifest), ["abs", "linalg_eig"])
        for reason in (
            "neg: its header has 0 classes",
            "sin: its pure virtual functions are not overloads of one",
            "cos: only a constructor takes `scale`",
            "tan: its parameter `const Tensor` has no name",
            "Triops needs `mat2`",
            "Triops has no `sinks`",
            "`diagonal` has the type `double`, and Triops takes TRIOPS_INTEGER",
            "it has 1 output(s), and Triops 2",
            "`k` is optional, and Triops needs it",
            "`indices` is in another place among the outputs",
            "linalg_eig: `eigenvalues` is complex",
        ):
            self.assertIn(reason, printed)

    def test_options_choose_the_operators_and_the_slot(self):
        manifest, _ = self.generate(STAND_IN, "--only", "add", "lt", "--keep", "add", "--slot", "8")
        self.assertEqual(set(manifest), {"add", "lt"})
        self.assertEqual(manifest["add"], {"implementations": "all"})
        adapter = (self.out / "adapters" / "lt.h").read_text()
        self.assertIn("Device::Type::kCpu, 8>", adapter)
        self.assertIn("Device::Type::kNvidia, 8>", adapter)

    def test_a_second_run_touches_nothing(self):
        def times():
            self.generate(STAND_IN)
            return {path: path.stat().st_mtime_ns for path in self.out.rglob("*")}

        self.assertEqual(times(), times())

    def test_bad_arguments_are_named_and_nothing_is_written(self):
        for arguments, message in (
            ([self.root], "expected a checkout of InfiniOps"),
            ([STAND_IN, "--slot", "32"], "--slot is 32; expected 0 to 31"),
            ([STAND_IN, "--only", "topk"], "--only names topk"),
            ([STAND_IN, "--keep", "gemm"], "--keep names gemm"),
            ([STAND_IN, "--library", self.root / "absent.so"], "absent.so"),
        ):
            result = self.run_on(*arguments)
            self.assertEqual(result.returncode, 1)
            self.assertRegex(result.stderr, f"^triops-infiniops: .*{message}")
            self.assertFalse(self.out.exists())


class Headers(unittest.TestCase):
    def test_only_declarations_of_the_class_count(self):
        operator = headers.parse("""
            namespace infini::ops { namespace detail { struct Helper {}; } namespace special {
            // class Old : public Operator<Old> {
            class [[deprecated("Use `New(x[0])`.")]] Zeta : public Operator<Zeta> {
             public:
              Zeta(const Tensor input, std::optional<std::vector<int64_t>> dim = {}, int n = 1)
                  : shape_{input.shape()} { assert(n > 0 && "see http://a"); }
              /* Zeta(int gone); */
              [[deprecated("Use (input, dim).")]]
              explicit Zeta(const Tensor& input) : Zeta(input, {}, 2) {}
              virtual void operator()(const Tensor input, int n) const = 0;
              virtual void operator()(const Tensor input) const { Zeta(input); }
             protected:
              struct Nested { virtual void operator()(int other) const = 0; };
              int n_ = 0;
            }; } }""")
        tensor = headers.Parameter("const Tensor", "input")
        dim = headers.Parameter("std::optional<std::vector<int64_t>>", "dim", "{}")
        self.assertEqual(operator.qualified_name, "::infini::ops::special::Zeta")
        self.assertEqual(
            operator.constructors,
            (
                (tensor, dim, headers.Parameter("int", "n", "1")),
                (headers.Parameter("const Tensor&", "input"),),
            ),
        )
        self.assertEqual(operator.calls, ((tensor, headers.Parameter("int", "n")),))
        self.assertEqual(operator.shorthands, ((tensor,),))


class Roles(unittest.TestCase):
    """Roles that the schema has, and that no shared operator uses."""

    def problems(self, parameters, *inputs):
        [call] = headers.parse(header("Op", parameters)).calls
        return mapping.map_overload(call, [Form("op", inputs, ())]).problems

    def test_a_tensor_that_is_updated_may_not_be_const(self):
        state = Parameter("state", Kind.TENSOR, is_written=True)
        self.assertEqual(self.problems("Tensor state", state), ())
        self.assertEqual(
            self.problems("const Tensor state", state), ("`state` is const, and Triops writes it",)
        )

    def test_a_list_with_gaps_needs_a_parameter_that_takes_them(self):
        declared = "const std::vector<std::optional<Tensor>> items"
        gaps = Parameter("items", Kind.TENSORS, has_gaps=True)
        self.assertEqual(self.problems(declared, gaps), ())
        self.assertEqual(len(self.problems(declared, Parameter("items", Kind.TENSORS))), 1)


if __name__ == "__main__":
    COMMAND = sys.argv.pop(1)
    unittest.main()
