#include "models/tasks/detection/networks/detr/denoising.h"

#include "models/ops/boxes/boxes.h"
#include "models/ops/boxes/measures.h"
#include "models/ops/random/priorities.h"
#include "models/tasks/detection/networks/targets.h"

namespace keel::detection {

DenoisingQueries::DenoisingQueries(const Options& options, std::int64_t classes, std::int64_t width)
    : label_noise_(options.get_or("label_noise_scale", 0.5, {0, 2})),
      box_noise_(options.get_or("box_noise_scale", 1.0, {0, 100})),
      labels_(add<Embedding>("label_embedding", classes, width)) {
  labels_->class_rows = ClassRows{};
  const Options groups = options.section("group_cfg");
  if (groups.get_or("dynamic", true)) {
    most_positives_ = groups.get_or<std::int64_t>("num_dn_queries", 100, {1, 1e4});
    groups.supports_only("num_groups", "null");
  } else {
    groups_ = groups.get<std::int64_t>("num_groups", {1, 1e3});
    groups.inapplicable({"num_dn_queries"});
  }
}

// A group is a positive for each of the batch's most objects, and then a negative for each.
DenoisingQueries::Drawn DenoisingQueries::draw(const ImageMetas& images, std::int64_t other_queries,
                                               const ForwardContext& context) const {
  const at::Tensor& table = labels_->table();
  const std::int64_t most = std::max(images.most_objects, 1L);
  const std::int64_t groups =
      images.most_objects == 0 ? 1 : groups_.value_or(std::max(most_positives_ / most, 1L));
  const std::int64_t count = 2 * groups * most;
  const at::Tensor slots = at::arange(count + other_queries, images.labels.options());
  const at::Tensor is_negative = slots.narrow(0, 0, count).div(most, "floor").remainder(2).eq(1);
  const at::Tensor objects = true_first(images.labels.ge(0), most).repeat({1, 2 * groups});
  const at::Tensor labels = take_each(images.labels, objects);
  const at::Tensor is_real = labels.ge(0);

  // Each query draws whether its label changes, the new label, and a shift of each side.
  const at::Tensor shape = labels.unsqueeze(2).expand({-1, -1, 6});
  const at::Tensor draws =
      draw_priorities(shape, context.key.fold(path())).to(at::kDouble) / kPriorityCount;
  const at::Tensor noisy_labels =
      at::where(draws.select(2, 0) < label_noise_ / 2,
                (draws.select(2, 1) * table.size(0)).to(at::kLong), labels.clamp_min(0));
  const at::Tensor shifts = (2 * draws.narrow(2, 2, 4) - 1).to(table.dtype());
  const at::Tensor boxes = take_each(images.objects, objects).to(table.dtype()) /
                           at::cat({images.sizes, images.sizes}, 1).unsqueeze(1);
  const at::Tensor reach = sides_of(boxes).repeat({1, 1, 2}) * (box_noise_ / 2);
  const at::Tensor noisy_boxes =
      (boxes + (shifts + shifts.sign() * is_negative.unsqueeze(1)) * reach).clamp_(0, 1);

  const at::Tensor group_of = slots.div(2 * most, "floor");
  return {at::embedding(table, noisy_labels) * is_real.unsqueeze(2),
          inverse_sigmoid(to_centred(noisy_boxes), 1e-3) * is_real.unsqueeze(2),
          objects.masked_fill(is_negative | ~is_real,
                              images.most_objects == 0 ? kExcluded : kBackground),
          group_of.eq(group_of.unsqueeze(1)) | slots.ge(count)};
}

}  // namespace keel::detection
