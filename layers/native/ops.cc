// The ops and their signatures. `bindings.py` calls them and joins each to its gradient.

#include "dropout.h"
#include "maxout.h"
#include "recurrence.h"

namespace spanreader {
namespace {

// One of `count` matrices that lie end to end. All axes but the last make up their rows.
Matrix operand(const Input& tensor, Index index, Index count, bool transpose) {
  const Index rows = element_count({tensor.shape.begin() + (count != 1), tensor.shape.end() - 1});
  const Matrix matrix = Matrix::dense(tensor.row(index * rows), rows, tensor.width());
  return transpose ? matrix.transposed() : matrix;
}

// addend + left x right. If batched, that is one product for each index of the first of three axes.
// An empty addend stands for zeros.
void product(Call& call) {
  const bool batched = call.scalar<bool>("batched");
  const Input left = batched ? call.input("left", {kAny, kAny, kAny}) : call.rows("left");
  const Input right =
      batched ? call.input("right", {left.shape[0], kAny, kAny}) : call.rows("right");
  const Input addend = call.rows("addend");
  const bool transpose_left = call.scalar<bool>("transpose_left");
  const bool transpose_right = call.scalar<bool>("transpose_right");
  PackedMatrix packed(call.scalar<bool>("sixteen_bit"));

  const Index count = batched ? left.shape[0] : 1;
  const Matrix a = operand(left, 0, count, transpose_left);
  const Matrix b = operand(right, 0, count, transpose_right);
  Shape shape = left.shape;
  if (transpose_left) shape = batched ? Shape{count, a.rows, 0} : Shape{a.rows, 0};
  shape.back() = b.columns;
  const bool accumulate = addend.size() > 0;
  require(a.columns == b.rows, "left and right differ in depth");
  require(!accumulate || addend.shape == shape, "addend must have shape " + describe(shape));

  const Output result = accumulate ? call.output_over(addend) : call.output(shape);
  if (accumulate && result.data != addend.data)
    std::copy_n(addend.data, addend.size(), result.data);
  for (Index i = 0; i < count; ++i)
    packed.multiply(operand(left, i, count, transpose_left),
                    operand(right, i, count, transpose_right),
                    {result.row(i * a.rows), b.columns, accumulate});
}

void fast_operands(Call& call) {
  *call.output<int32_t>({}).data = static_cast<int32_t>(kFastOperands);
}

#define SWEEP_INPUTS                                                                   \
  "gru: bool", "sequence: float", "lengths: int32", "reverse: bool", "keys: float",    \
      "values: float", "scorer: float", "question_lengths: int32", "recurrent: float", \
      "sixteen_bit: bool"

[[maybe_unused]] const bool registered[] = {
    register_op<recurrence>(
        "SpanreaderRecurrence",
        {SWEEP_INPUTS, "bias: float", "passage_queries: float", "initial: float"},
        {"outputs: float", "final: float", "weights: float", "gates: float", "memory: float",
         "previous: float", "queries: float"}),
    register_op<recurrence_back>(
        "SpanreaderRecurrenceBack",
        {SWEEP_INPUTS, "weights: float", "memory: float", "previous: float", "queries: float",
         "d_outputs: float", "d_final: float", "d_weights: float"},
        {"inputs: float", "recalled: float", "passage_queries: float", "question_keys: float",
         "question_scorer: float", "bias: float", "initial: float"}),
    register_op<product>("SpanreaderProduct",
                         {"batched: bool", "left: float", "right: float", "addend: float",
                          "transpose_left: bool", "transpose_right: bool", "sixteen_bit: bool"},
                         {"product: float"}),
    // The last three inputs are there for the backward pass.
    register_op<maxout>(
        "SpanreaderMaxout",
        {"scores: float", "offsets: float", "inputs: float", "kernel: float", "sixteen_bit: bool"},
        {"values: float", "winners: int32"}),
    register_op<maxout_back>(
        "SpanreaderMaxoutBack",
        {"inputs: float", "kernel: float", "winners: int32", "d_values: float",
         "sixteen_bit: bool"},
        {"d_inputs: float", "d_kernel: float", "d_offsets: float"}),
    register_op<dropout>("SpanreaderDropout", {"values: float", "seed: int64", "rate: float"},
                         {"kept: float"}),
    register_op<fast_operands>("SpanreaderFastOperands", {}, {"operands: int32"}),
};

}  // namespace
}  // namespace spanreader
