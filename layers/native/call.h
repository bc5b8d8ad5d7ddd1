// The boundary with TensorFlow: shapes are checked here, and faults become op errors.
// Only the C API is used. Its headers compile in a moment, and no C++ ABI has to match.
#pragma once

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "simd.h"
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

namespace spanreader {

using Shape = std::vector<Index>;
constexpr Index kAny = -1;

inline Index element_count(const Shape& shape) {
  Index count = 1;
  for (Index size : shape) count *= size;
  return count;
}

inline std::string describe(const Shape& shape) {
  std::string text;
  for (Index size : shape)
    text += (text.empty() ? "" : ", ") + (size == kAny ? "?" : std::to_string(size));
  return "[" + text + "]";
}

[[gnu::noinline]] inline void require(bool holds, const std::string& message) {
  if (!holds) throw std::invalid_argument(message);
}

// A row-major tensor. A "row" is one run along its last axis.
template <class T>
struct Array {
  T* data;
  Shape shape;
  int position;  // among the op's inputs or outputs

  Index size() const { return element_count(shape); }
  Index width() const { return shape.back(); }
  T* row(Index index) const { return data + index * width(); }
  void clear() const { std::fill_n(data, size(), T{}); }
};
using Input = Array<const float>;
using Output = Array<float>;

// One run of an op. Inputs and outputs are taken in the order of the op's signature.
class Call {
 public:
  explicit Call(TF_OpKernelContext* context) : context_(context) {}

  template <class T = float>
  [[gnu::noinline]] Array<const T> input(const std::string& name, const Shape& expected) {
    const auto array = next_input<T>();
    const auto fits = [](Index wanted, Index size) { return wanted == kAny || wanted == size; };
    if (!std::equal(expected.begin(), expected.end(), array.shape.begin(), array.shape.end(), fits))
      require(false, name + " has shape " + describe(array.shape) + ", not " + describe(expected));
    return array;
  }

  // Of any shape that has rows.
  Input rows(const std::string& name) {
    const Input array = next_input<float>();
    require(array.shape.size() >= 2, name + " must have at least two axes");
    return array;
  }

  template <class T>
  T scalar(const std::string& name) {
    return *input<T>(name, {}).data;
  }

  // One integer for each index of `shape`, from 0 to `most`.
  const int32_t* counts(const std::string& name, const Shape& shape, Index most) {
    const auto array = input<int32_t>(name, shape);
    const auto outside = [&](int32_t count) { return count < 0 || count > most; };
    require(std::none_of(array.data, array.data + array.size(), outside),
            name + " must lie between 0 and " + std::to_string(most));
    return array.data;
  }

  template <class T = float>
  [[gnu::noinline]] Array<T> output(const Shape& shape) {
    TF_Tensor* tensor = TF_AllocateOutput(
        context_, outputs_, TF_ExpectedOutputDataType(context_, outputs_), shape.data(),
        shape.size(), element_count(shape) * sizeof(T), status_.get());
    return view<T>(tensor, outputs_++);
  }

  Output zeros(const Shape& shape) {
    const Output array = output(shape);
    array.clear();
    return array;
  }

  // Takes over the input's buffer when nothing else needs it, so read each element before writing
  // it.
  Output output_over(const Input& input) {
    int forwarded;
    TF_Tensor* tensor =
        TF_ForwardInputOrAllocateOutput(context_, &input.position, 1, outputs_, input.shape.data(),
                                        input.shape.size(), &forwarded, status_.get());
    return view<float>(tensor, outputs_++);
  }

  template <void (*Op)(Call&)>
  static void run(void*, TF_OpKernelContext* context) {
    Call call(context);
    TF_Status* status = call.status_.get();
    try {
      return Op(call);
    } catch (const std::bad_alloc&) {
      TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "out of memory");
    } catch (const std::exception& error) {
      if (TF_GetCode(status) == TF_OK) TF_SetStatus(status, TF_INVALID_ARGUMENT, error.what());
    }
    TF_OpKernelContext_Failure(context, status);
  }

 private:
  template <class T>
  Array<const T> next_input() {
    TF_Tensor* tensor = nullptr;
    TF_GetInput(context_, inputs_, &tensor, status_.get());
    return view<const T>(tensor, inputs_++);
  }

  // The context keeps the buffer alive. Dropping the handle at once lets `output_over` reuse it.
  template <class T>
  Array<T> view(TF_Tensor* tensor, int position) {
    if (TF_GetCode(status_.get()) != TF_OK) throw std::runtime_error("see the status");
    Array<T> array{static_cast<T*>(TF_TensorData(tensor)), Shape(TF_NumDims(tensor)), position};
    for (size_t axis = 0; axis < array.shape.size(); ++axis)
      array.shape[axis] = TF_Dim(tensor, axis);
    TF_DeleteTensor(tensor);
    return array;
  }

  TF_OpKernelContext* context_;
  std::unique_ptr<TF_Status, decltype(&TF_DeleteStatus)> status_{TF_NewStatus(), TF_DeleteStatus};
  int inputs_ = 0, outputs_ = 0;
};

template <void (*Op)(Call&)>
bool register_op(const char* name, std::vector<const char*> inputs,
                 std::vector<const char*> outputs) {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* definition = TF_NewOpDefinitionBuilder(name);
  for (const char* input : inputs) TF_OpDefinitionBuilderAddInput(definition, input);
  for (const char* output : outputs) TF_OpDefinitionBuilderAddOutput(definition, output);
  TF_OpDefinitionBuilderSetShapeInferenceFunction(definition,
                                                  TF_ShapeInferenceContextSetUnknownShape);
  TF_RegisterOpDefinition(definition, status);
  TF_RegisterKernelBuilder(name, TF_NewKernelBuilder(name, "CPU", nullptr, Call::run<Op>, nullptr),
                           status);
  TF_DeleteStatus(status);
  return true;
}

}  // namespace spanreader
