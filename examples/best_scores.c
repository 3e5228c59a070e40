// The C interface from end to end: the two best scores of each row, by `topk` on the CPU.

#include <stdio.h>
#include <stdlib.h>
#include <triops.h>

static void check(triops_status status) {
  if (status == TRIOPS_OK) return;
  fprintf(stderr, "%s\n", triops_last_error());
  exit(EXIT_FAILURE);
}

enum { kRows = 2, kColumns = 5, kBest = 2 };

int main(void) {
  check(triops_check_version(TRIOPS_API_MAJOR, TRIOPS_API_MINOR));

  float scores[kRows][kColumns] = {{0.1F, 0.7F, 0.2F, 0.9F, 0.4F}, {0.8F, 0.3F, 0.8F, 0.0F, 0.5F}};
  const int64_t shape[] = {kRows, kColumns};
  const triops_tensor input = {.data = scores,
                               .device = {TRIOPS_CPU, 0},
                               .ndim = 2,
                               .dtype = {TRIOPS_FLOAT, 32, 1},
                               .shape = shape};

  // topk(input, k, dim, largest, sorted, values, indices). What is left at zero takes its default.
  triops_output outputs[2];
  const triops_value arguments[] = {[0] = {TRIOPS_TENSOR, {.tensor = &input}},
                                    [1] = {TRIOPS_INTEGER, {.integer = kBest}},
                                    [5] = {TRIOPS_TENSOR, {.tensor = &outputs[0].tensor}},
                                    [6] = {TRIOPS_TENSOR, {.tensor = &outputs[1].tensor}}};
  const size_t count = sizeof(arguments) / sizeof(arguments[0]);

  const triops_form* form = NULL;
  check(triops_find_form("topk", arguments, count, &form));
  check(triops_infer_outputs(form, arguments, count, outputs, 2));

  triops_plan* plan = NULL;
  triops_handle handle = {0};
  check(triops_plan_create(form, NULL, arguments, count, &plan));
  check(triops_plan_workspace_size(plan, &handle.workspace_size));
  handle.workspace = malloc(handle.workspace_size);

  // Inference has said float32 and int64, both [2, 2] and row-major.
  float values[kRows][kBest];
  int64_t indices[kRows][kBest];
  outputs[0].tensor.data = values;
  outputs[1].tensor.data = indices;
  check(triops_plan_run(plan, &handle, arguments, count));
  check(triops_synchronize(input.device, handle.stream));

  for (int row = 0; row < kRows; ++row) {
    printf("row %d: %.1f at %d, %.1f at %d\n", row, values[row][0], (int)indices[row][0],
           values[row][1], (int)indices[row][1]);
  }
  triops_plan_destroy(plan);
  free(handle.workspace);
  return EXIT_SUCCESS;
}
