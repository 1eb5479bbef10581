#include "models/ops/boxes/roi_align.h"

#include <ATen/ATen.h>
#include <ATen/OpMathType.h>
#include <torch/csrc/autograd/custom_function.h>

#include "models/ops/boxes/roi_align_kernel.h"
#include "models/ops/operator.h"
#include "runtime/model/tracing.h"

namespace keel {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Here maps are [N, H, W, C], and `pooled` is [N * R, bins down, bins across, C].
kernels::RoiAlign describe(at::TensorList maps, const at::Tensor& pooled, const at::Tensor& boxes,
                           const at::Tensor& levels, at::ArrayRef<double> scales,
                           std::int64_t samples, bool aligned) {
  const auto narrow = [](std::int64_t value) { return static_cast<int>(value); };
  kernels::RoiAlign task{{},
                         narrow(std::ssize(maps)),
                         pooled.scalar_type(),
                         levels.size(0),
                         levels.size(1),
                         pooled.size(3),
                         narrow(pooled.size(1)),
                         narrow(pooled.size(2)),
                         narrow(samples),
                         aligned,
                         boxes.const_data_ptr(),
                         levels.const_data_ptr<std::int64_t>(),
                         pooled.data_ptr()};
  for (std::size_t i = 0; i < maps.size(); ++i) {
    task.levels.at(i) = {maps[i].data_ptr(), narrow(maps[i].size(1)), narrow(maps[i].size(2)),
                         scales.at(i)};
  }
  return task;
}

at::Tensor run_pooling(at::TensorList maps, const at::Tensor& boxes, const at::Tensor& levels,
                       at::ArrayRef<double> scales, std::int64_t samples, bool aligned,
                       at::IntArrayRef bins) {
  at::Tensor pooled = maps[0].new_empty({levels.numel(), bins[0], bins[1], maps[0].size(3)});
  kernels::pool_regions(pooled.device(),
                        describe(maps, pooled, boxes, levels, scales, samples, aligned));
  return pooled;
}

// `sizes` has each map's height and width in turn.
std::vector<at::Tensor> run_spreading(const at::Tensor& pooled, const at::Tensor& boxes,
                                      const at::Tensor& levels, at::ArrayRef<double> scales,
                                      std::int64_t samples, bool aligned, at::IntArrayRef sizes) {
  std::vector<at::Tensor> maps;
  for (std::size_t i = 0; i < sizes.size(); i += 2) {
    maps.push_back(boxes.new_zeros({boxes.size(0), sizes[i], sizes[i + 1], pooled.size(3)}));
  }
  kernels::spread_regions(pooled.device(),
                          describe(maps, pooled, boxes, levels, scales, samples, aligned));
  return maps;
}

struct RoiAlign : torch::autograd::Function<RoiAlign> {
  static at::Tensor forward(AutogradContext* context, at::TensorList maps, const at::Tensor& boxes,
                            const at::Tensor& levels, const RoiPooling& pooling) {
    static const Operator run("pool_regions", run_pooling);
    std::vector<std::int64_t> sizes;
    for (const at::Tensor& map : maps) sizes.insert(sizes.end(), {map.size(1), map.size(2)});
    context->save_for_backward({boxes, levels});
    context->saved_data["sizes"] = sizes;
    context->saved_data["scales"] = pooling.scales;
    context->saved_data["samples"] = pooling.samples;
    context->saved_data["aligned"] = pooling.aligned;
    return run(maps, boxes, levels, pooling.scales, pooling.samples, pooling.aligned,
               std::array{pooling.bins_down, pooling.bins_across});
  }

  static variable_list backward(AutogradContext* context, variable_list outputs) {
    static const Operator run("spread_regions", run_spreading);
    const variable_list saved = context->get_saved_variables();
    auto& data = context->saved_data;
    variable_list gradients =
        run(outputs[0].contiguous(), saved[0], saved[1], data["scales"].toDoubleVector(),
            data["samples"].toInt(), data["aligned"].toBool(), data["sizes"].toIntVector());
    gradients.resize(gradients.size() + 3);
    return gradients;
  }
};

at::Tensor pool_channels_last(at::TensorList maps, const at::Tensor& boxes,
                              const at::Tensor& levels, const RoiPooling& pooling) {
  TORCH_CHECK(!maps.empty() && levels.dim() == 2 &&
                  boxes.sizes() == at::IntArrayRef({levels.size(0), levels.size(1), 4}),
              "boxes of ", boxes.sizes(), " do not go with levels of ", levels.sizes());
  const c10::ScalarType dtype = maps[0].scalar_type();
  std::vector<at::Tensor> channels_last;
  for (const at::Tensor& map : maps) {
    TORCH_CHECK(map.size(0) == boxes.size(0) && map.size(1) == maps[0].size(1), "a map of ",
                map.sizes(), " does not go with the others");
    channels_last.push_back(map.to(dtype).permute({0, 2, 3, 1}).contiguous());
  }
  return RoiAlign::apply(at::TensorList(channels_last),
                         boxes.detach().to(at::toOpMathType(dtype)).contiguous(),
                         levels.contiguous(), pooling)
      .permute({0, 3, 1, 2});
}

}  // namespace

at::Tensor roi_align(at::TensorList maps, const at::Tensor& boxes, const at::Tensor& levels,
                     const RoiPooling& pooling) {
  const auto& [scales, down, across, samples, aligned] = pooling;
  return trace_as("keel::roi_align", {maps, boxes, levels, scales, down, across, samples, aligned},
                  [&] { return pool_channels_last(maps, boxes, levels, pooling); });
}

}  // namespace keel
