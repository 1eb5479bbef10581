#include <ATen/ATen.h>

#include "models/ops/conv/conv_plan.h"
#include "models/ops/conv/weight_gradient_simd.h"
#include "models/ops/shares.h"
#include "runtime/core/timeline.h"

namespace keel {
namespace {

using weight_gradient_simd::Convolution;

// A length, cut into pieces of at most `most` that are as even as a `multiple` allows.
class EvenCut {
 public:
  EvenCut(std::int64_t length, std::int64_t most, std::int64_t multiple)
      : length_(length),
        piece_(divide_up(divide_up(length, divide_up(length, most)), multiple) * multiple) {}

  std::int64_t count() const { return divide_up(length_, piece_); }
  weight_gradient_simd::Span operator[](std::int64_t i) const {
    return {i * piece_, std::min((i + 1) * piece_, length_)};
  }

 private:
  std::int64_t length_;
  std::int64_t piece_;
};

// An image is a clip of one frame.
Convolution::Triple along_a_clip(at::IntArrayRef values, std::int64_t in_time) {
  return {values.size() == 3 ? values.front() : in_time, values[values.size() - 2], values.back()};
}

}  // namespace

std::pair<at::Tensor, at::Tensor> dense_parameter_gradients(const ConvRecipe& recipe,
                                                            const at::Tensor& dy,
                                                            const at::Tensor& x) {
  namespace loops = weight_gradient_simd;
  const std::int64_t outputs = dy.size(1);
  const Convolution convolution{x.const_data_ptr(),
                                dy.const_data_ptr(),
                                recipe.dtype == at::kBFloat16,
                                x.size(1),
                                outputs,
                                along_a_clip(x.sizes().slice(2), 1),
                                along_a_clip(dy.sizes().slice(2), 1),
                                along_a_clip(at::IntArrayRef(recipe.weight).slice(2), 1),
                                along_a_clip(recipe.strides, 1),
                                along_a_clip(recipe.padding, 0),
                                recipe.dilation};
  const EvenCut rows(outputs, loops::kMostRows, loops::kRowMultiple);
  const EvenCut columns(convolution.columns(), loops::kMostColumns, loops::kColumnMultiple);
  const std::int64_t blocks = rows.count() * columns.count();
  const std::int64_t all = dy.numel() / outputs;
  const EvenCut pixels(all, divide_up(all, parts_for_threads(blocks, all / loops::kChunk)), 1);

  std::vector<std::int64_t> shape = recipe.weight;
  shape[0] *= pixels.count();
  const at::Tensor weights = at::empty(shape, at::kFloat, channels_last_for(x.dim()));
  const at::Tensor biases = at::empty({pixels.count(), outputs}, at::kFloat);
  at::parallel_for(0, pixels.count() * blocks, 1, [&](std::int64_t begin, std::int64_t end) {
    const at::Tensor scratch =
        at::empty({loops::scratch_size(rows[0].size(), columns[0].size())}, at::kFloat);
    for (std::int64_t job = begin; job < end; ++job) {
      const auto [part, block] = std::div(job, blocks);
      const auto [row, column] = std::div(block, columns.count());
      loops::compute(
          convolution, {pixels[part], rows[row], columns[column]}, scratch.data_ptr<float>(),
          weights.data_ptr<float>() + part * outputs * convolution.columns(),
          recipe.bias && column == 0 ? biases.data_ptr<float>() + part * outputs : nullptr);
    }
  });
  const std::vector<at::Tensor> shares = weights.split(outputs);
  for (std::size_t part = 1; part < shares.size(); ++part) shares.front().add_(shares[part]);
  return {shares.front(), recipe.bias ? biases.sum(0) : at::Tensor()};
}

}  // namespace keel
