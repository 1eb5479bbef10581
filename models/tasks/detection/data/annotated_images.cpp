#include "models/tasks/detection/data/annotated_images.h"

#include <algorithm>
#include <cmath>

#include <ATen/ATen.h>

#include "models/augment/geometry.h"
#include "models/augment/instance_masks.h"
#include "models/image/blank.h"
#include "models/image/decode.h"
#include "models/image/picture.h"
#include "models/tasks/detection/data/load_annotations.h"
#include "models/tasks/detection/fields.h"
#include "models/tasks/detection/transforms/boxes.h"
#include "runtime/core/checksum.h"
#include "runtime/core/text.h"
#include "runtime/data/dataset_options.h"
#include "runtime/data/holdout.h"

namespace keel::detection {
namespace {

// Why nothing can be learnt from the box, or null.
const char* flaw_of(const Corners& box, Size image) {
  if (!std::isfinite(box.width() + box.height())) return "box that is not finite";
  if (box.width() < 0 || box.height() < 0) return "reversed box";
  if (box.width() == 0 || box.height() == 0) return "box of zero size";
  // The margin is for the rounding of left + width.
  if (std::min(box.width(), box.height()) < 1 - 1e-9) return "box thinner than a pixel";
  const Corners inside = box.clipped(image);
  return inside.width() == 0 || inside.height() == 0 ? "box outside the image" : nullptr;
}

// Tools disagree by a pixel about where an image ends, which is not worth a report.
bool overhangs(const Corners& box, Size image) {
  return std::max({-box.left, -box.top, box.right - static_cast<double>(image.width),
                   box.bottom - static_cast<double>(image.height)}) > 1;
}

bool is_mostly_outside(const Corners& box, Size image) {
  const Corners inside = box.clipped(image);
  return 2 * inside.width() * inside.height() < box.width() * box.height();
}

// Whether the mask is this object's. One in other units, or of another object, covers little of the
// box.
bool fits_its_box(const Segmentation& mask, const Corners& box) {
  const Corners around = Corners::around(mask);
  const double width = std::min(around.right, box.right) - std::max(around.left, box.left);
  const double height = std::min(around.bottom, box.bottom) - std::max(around.top, box.top);
  return width > 0 && height > 0 && 100 * width * height >= box.width() * box.height();
}

bool has_step_that_loads_masks(const Pipeline& pipeline) {
  const auto* step = pipeline.find<LoadAnnotations>();
  return step && step->loads_masks();
}

}  // namespace

AnnotatedImages::AnnotatedImages(const Options& options, const Context& context)
    : pipeline_(options, context),
      wants_masks_(has_step_that_loads_masks(pipeline_)),
      root_(expand_home(options.get_or<std::string>("data_root", ""))),
      test_mode_(options.get_or("test_mode", false)),
      drop_empty_(options.section("filter_cfg").get_or("filter_empty_gt", false)),
      least_side_(options.section("filter_cfg").get_or<std::int64_t>("min_size", 0, kNonNegative)) {
  options.inapplicable({"serialize_data", "lazy_init", "max_refetch", "seg_map_suffix"});
  for (const char* key : {"backend_args", "file_client_args", "proposal_file", "caption_prompt"}) {
    options.supports_only(key, "null");
  }
  options.supports_only("return_classes", "false");
}

fs::path AnnotatedImages::read_prefix(const Options& options, std::string_view key) const {
  const Node* node = options.take("data_prefix");
  if (!node || !node->get_if<Node::Map>()) {
    return under_root(options.get_or<std::string>("data_prefix", ""));
  }
  const Options prefixes = options.section("data_prefix");
  prefixes.inapplicable({"seg"});
  return under_root(prefixes.get_or<std::string>(key, ""));
}

void AnnotatedImages::set_classes(std::string source, std::vector<std::string> names,
                                  std::vector<std::optional<Id>> ids) {
  source_ = std::move(source);
  class_names_ = std::move(names);
  category_ids_ = std::move(ids);
  while (category_ids_.size() < class_names_.size()) {
    category_ids_.emplace_back(std::ssize(category_ids_));
  }
}

void AnnotatedImages::complete_size(ImageRecord& image) {
  if (image.size.height > 0 && image.size.width > 0) return;
  try {
    image.size = size_of(decode_image(read_file(image.name, kGibibyte)));
  } catch (const InputError& error) {
    throw InputError("{}: gives no size for {}, and the image cannot be read\n{}", source_,
                     image.name, error.what());
  }
  report({image.name, "no size in the annotation, taken from the image"});
}

void AnnotatedImages::check_mask(const ImageRecord& image, Instance& instance,
                                 const std::function<std::string()>& place) {
  const Segmentation* mask = instance.mask.get();
  if (mask && mask->is_encoded() && mask->size != image.size) {
    throw InputError(
        "{}: {} has a mask of {} x {}, and its image {} is {} x {}\nA mask's size is [height, "
        "width]. "
        "If the images were resized or turned, make the masks again.",
        source_, place(), mask->size.width, mask->size.height, image.name, image.size.width,
        image.size.height);
  }
  if (instance.ignored || (mask && fits_its_box(*mask, instance.box.clipped(image.size)))) return;
  report({image.name,
          mask ? "mask that is empty or not in its box, object ignored"
               : "object without a mask, ignored",
          place()});
  instance.mask = nullptr;
  if (unmasked_++ == 0)
    first_unmasked_ = fmt::format("{} ({})", problems_.back().kind, problems_.back().detail);
}

void AnnotatedImages::add_box(ImageRecord& image, Instance instance,
                              const std::function<std::string()>& place, Unusable unusable) {
  const Corners& box = instance.box;
  ++boxes_;
  const auto note = [&](std::string kind) {
    report({image.name, std::move(kind),
            fmt::format("{}: from ({:g}, {:g}) to ({:g}, {:g}) in {} x {}", place(), box.left,
                        box.top, box.right, box.bottom, image.size.width, image.size.height)});
    if (!flaw_of(box, image.size) && !is_mostly_outside(box, image.size)) return;
    if (misplaced_boxes_++ > 0) return;
    first_misplaced_ = fmt::format("{} ({})", problems_.back().kind, problems_.back().detail);
  };
  if (const char* flaw = flaw_of(box, image.size)) {
    const bool stays = unusable == Unusable::scored;
    note(fmt::format("{}, {}", flaw, stays ? "scored as it is" : "dropped"));
    if (!stays) return;
  } else if (overhangs(box, image.size)) {
    note("box partly outside the image, clipped");
  }
  if (wants_masks_) check_mask(image, instance, place);
  image.instances.push_back(std::move(instance));
}

void AnnotatedImages::add_image(ImageRecord image, bool has_objects) {
  if (!test_mode_ && drop_empty_ && !has_objects) {
    ++empty_images_;
  } else if (!test_mode_ && std::min(image.size.height, image.size.width) < least_side_) {
    ++small_images_;
  } else {
    image.category_ids = category_ids_;
    image.has_masks = wants_masks_;
    images_.push_back(std::move(image));
  }
}

void AnnotatedImages::finish(const Options& options, const Context& context) {
  const std::string filtered =
      fmt::format("filter_cfg leaves out {} images without objects and {} that are too small",
                  empty_images_, small_images_);
  const bool any_filtered = empty_images_ + small_images_ > 0;
  if (images_.empty()) {
    options.fail({}, fmt::format("has no samples\n{}: {}.", source_,
                                 any_filtered ? filtered : "it lists no images"));
  }
  if (any_filtered) context.log.info("{}: {}", source_, filtered);

  // A test set, or a dataset that is joined to another, may well be all background.
  const auto is_empty = [](const ImageRecord& image) {
    return std::ranges::all_of(image.instances, &Instance::ignored);
  };
  if (!test_mode_ && context.class_names.empty() && std::ranges::all_of(images_, is_empty)) {
    const std::string cause =
        problems_.empty()
            ? "it has no objects of the classes in use, or only crowds and difficult ones"
            : fmt::format("its {} problems start with: {} ({})", problems_.size(),
                          problems_.front().kind, problems_.front().detail);
    options.fail({}, fmt::format("has no boxes to learn from\n{}: {}.", source_, cause));
  }
  // A few misplaced boxes in a small file may be slips, and not a wrong format.
  if (misplaced_boxes_ > 0 &&
      (misplaced_boxes_ == boxes_ || (misplaced_boxes_ >= 10 && 2 * misplaced_boxes_ > boxes_))) {
    throw InputError(
        "{}: {} of its {} boxes are flawed, or lie mostly outside their images\nThe first is a "
        "{}.\nThey seem to be in another layout or unit than this format's, or of images of "
        "another size.",
        source_, misplaced_boxes_, boxes_, first_misplaced_);
  }
  if (2 * unmasked_ > boxes_ && !test_mode_) {
    throw InputError(
        "{}: {} of its {} objects have no usable mask, and the pipeline loads masks\nThe first: "
        "{}.\nUse "
        "annotations with masks in pixels, or a model and a pipeline without them.",
        source_, unmasked_, boxes_, first_unmasked_);
  }
  items_ =
      read_items(options, std::ssize(images_), [&](std::int64_t i) { return images_[i].name; });
  if (items_.empty()) options.fail("indices", "leaves no samples");
}

void AnnotatedImages::fill(const ImageRecord& image, Sample& sample) const {
  sample.texts[kImagePath] = image.name;
  sample.fields[kOriginalSize] = at::tensor({image.size.height, image.size.width}, at::kLong);
}

Sample AnnotatedImages::open_sample(std::int64_t index, RandomKey /*key*/) const {
  const ImageRecord& annotated = image(index);
  Sample sample{.name = annotated.name, .record = &annotated};
  blame(sample.name, [&] { fill(annotated, sample); });
  return sample;
}

Sample AnnotatedImages::load(std::int64_t index, RandomKey key) const {
  Sample sample = open_sample(index, key);
  blame(sample.name, [&] {
    pipeline_.apply(sample, key, this);
    drop_degenerate_boxes(sample);
    image_of(sample);
  });
  return sample;
}

std::vector<std::int64_t> AnnotatedImages::categories(std::int64_t index) const {
  std::vector<std::int64_t> labels;
  for (const Instance& instance : image(index).instances) labels.push_back(instance.label);
  return labels;
}

void AnnotatedImages::check_labels(std::int64_t class_count) const {
  for (const std::int64_t item : items_) {
    for (const Instance& instance : images_[item].instances) {
      if (instance.label < class_count) continue;
      throw InputError(
          "{}: '{}' in {} is class {}, which is outside the model's {} classes (0..{})\nThe data's "
          "classes are: {}\nSet num_classes to {}, or list fewer in metainfo.classes.",
          source_, class_names_[instance.label], images_[item].name, instance.label, class_count,
          class_count - 1, abridged(class_names_, 100), class_names_.size());
    }
  }
}

std::string AnnotatedImages::annotation_checksum() const {
  Checksum checksum;
  for (const std::int64_t item : items_) {
    for (const auto& [box, label, ignored, mask] : images_[item].instances) {
      checksum.add_numbers(box.left, box.top, box.right, box.bottom, ignored);
      if (!mask) continue;
      checksum.add(mask->counts);
      for (const Outline& polygon : mask->polygons) {
        checksum.add(
            {reinterpret_cast<const char*>(polygon.data()), polygon.size() * sizeof(Point)});
      }
    }
  }
  return checksum.text();
}

std::string AnnotatedImages::why_blank(std::int64_t index, const Sample& sample) const {
  return why_pixels_are_blank(sample.fields.at(kImage), file(index));
}

std::optional<int> AnnotatedImages::aspect_group(std::int64_t index) const {
  return image(index).size.width < image(index).size.height ? 0 : 1;
}

Measurements AnnotatedImages::measure(std::int64_t index, const Sample& sample) const {
  const ImageRecord& annotated = image(index);
  Measurements sizes = measure_image(sample);
  sizes["boxes per image"] = {static_cast<double>(annotated.instances.size())};
  const Point scale = scale_factor_of(sample);
  const auto add = [&](std::string_view where, double width, double height) {
    sizes[fmt::format("box width{}", where)].push_back(width);
    sizes[fmt::format("box height{}", where)].push_back(height);
  };
  for (const Instance& instance : annotated.instances)
    add("", instance.box.width(), instance.box.height());
  // A pipeline for testing may load no boxes, or load them after it has resized the image.
  if (test_mode_ || !sample.fields.contains(kBoxes)) {
    for (const Instance& instance : annotated.instances)
      add(" in the input", instance.box.width() * scale.x, instance.box.height() * scale.y);
  } else {
    for (const Rectangle& box : boxes_of(sample)) add(" in the input", box.width(), box.height());
  }
  return sizes;
}

std::string AnnotatedImages::picture(std::int64_t /*index*/, const Sample& sample) const {
  Picture picture(sample.fields.at(kImage), class_names_);
  const auto masks = sample.fields.contains(kMaskRuns) ? masks_of(sample) : std::vector<RunMask>();
  for (std::int64_t i = 0; i < std::ssize(masks); ++i) {
    picture.shade(masks[i], sample.fields.at(kLabels)[i].item<std::int64_t>(),
                  sample.fields.at(kIgnored)[i].item<bool>());
  }
  for (std::int64_t i = 0; const Rectangle& box : boxes_of(sample)) {
    const auto label = sample.fields.at(kLabels)[i].item<std::int64_t>();
    const bool ignored = sample.fields.at(kIgnored)[i++].item<bool>();
    picture.frame({box.left, box.top}, {box.right, box.bottom}, label, ignored);
    picture.caption({box.left, box.top}, label, ignored);
  }
  return picture.to_png();
}

}  // namespace keel::detection
