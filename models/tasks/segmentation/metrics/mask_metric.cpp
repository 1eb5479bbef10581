#include "models/tasks/segmentation/metrics/mask_metric.h"

#include <algorithm>
#include <mutex>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include "runtime/data/sweep.h"
#include "runtime/engine/saved_predictions.h"

namespace keel::segmentation {
namespace {

const Dataset& scored_dataset(const Options& options, const Metric::Context& context) {
  if (!context.dataset) options.fail({}, "needs a dataloader, whose dataset has the masks");
  return *context.dataset;
}

Size to_size(const at::Tensor& sides) {
  return {sides[0].item<std::int64_t>(), sides[1].item<std::int64_t>()};
}

}  // namespace

MaskMetric::MaskMetric(const Options& options, const Context& context, std::int64_t class_count,
                       std::int64_t counts_per_image)
    : log_(context.log),
      dataset_(scored_dataset(options, context)),
      place_(fmt::format("{} ({})", options.path(), options.where("type"))),
      prefix_(read_metric_prefix(options, "")),
      class_count_(std::min(class_count, kVoid)),
      ignored_(options.get_or<std::int64_t>("ignore_index", kVoid)),
      format_only_(options.get_or("format_only", false)),
      sums_(counts_per_image) {
  options.inapplicable({"collect_device"});
  if (const auto folder = options.find<std::string>("output_dir")) {
    output_.emplace(expand_home(*folder), dataset_);
    if (std::error_code absent;
        fs::exists(output_->path(), absent) && !fs::is_directory(output_->path(), absent)) {
      options.fail("output_dir", "is a file, and must be a folder");
    }
    check_output(options);
  }
  if (format_only_ && !output_) options.fail("format_only", "needs an output_dir");
  if (!format_only_) check_pipeline();
}

// Refuses an `output_dir` that would overwrite the data, since predictions are named like masks.
void MaskMetric::check_output(const Options& options) const {
  for (std::int64_t i = 0; i < dataset_.size(); ++i) {
    const fs::path file = output_->file_of(dataset_.name(i));
    for (const std::string& own : {dataset_.name(i), mask_record(dataset_.record(i)).name()}) {
      if (std::error_code absent; !fs::equivalent(file, own, absent)) continue;
      options.fail("output_dir", fmt::format("would overwrite {}\nChoose another folder.", own));
    }
  }
}

// Checks one sample now, so that a wrong pipeline does not first fail at validation.
void MaskMetric::check_pipeline() const {
  Sample sample;
  try {
    sample = dataset_.load(0, RandomKey());
  } catch (const InputError&) {
    return;  // Evaluation reports this error itself, and scoring a folder needs no images.
  }
  const at::Tensor* mask = sample.fields.find(kMask);
  check_sizes(sample.name, mask ? std::optional(size_of(*mask)) : std::nullopt,
              to_size(sample.fields.at(kOriginalSize)));
}

void MaskMetric::check_sizes(const std::string& image, std::optional<Size> truth,
                             Size original) const {
  if (!truth) {
    throw InputError(
        "{} gets no masks to score against\nAdd LoadAnnotations to the pipeline. For images "
        "without masks, set format_only and output_dir.",
        place_);
  }
  if (*truth == original) return;
  throw InputError(
      "{}: the pipeline makes its mask {} x {}, and {} scores it in the size of its file, {} x {}\n"
      "Move LoadAnnotations to after the steps that resize or pad.",
      image, truth->width, truth->height, place_, original.width, original.height);
}

std::vector<std::string> MaskMetric::names() const {
  return format_only_ ? std::vector<std::string>{} : scores().names();
}

void MaskMetric::process(const Batch& batch, const Fields& predictions) {
  const at::Tensor all = guesses(predictions).contiguous();
  const at::Tensor* sizes = batch.fields.find(kMaskSizes);
  for (std::int64_t i = 0; i < batch.size(); ++i) {
    const Box area{0, 0, to_size(predictions.at(kPredictedSizes)[i])};
    const at::Tensor guess = crop(all[i], area);
    if (output_) {
      output_->write(batch.names[i], encode(guess, mask_record(batch.records[i]).coding()));
    }
    if (format_only_) continue;
    check_sizes(batch.names[i], sizes ? std::optional(to_size((*sizes)[i])) : std::nullopt,
                area.size);
    add(count(crop(batch.fields.at(kMask)[i].contiguous(), area), guess));
  }
}

void MaskMetric::process_saved(const SavedPrediction& saved) {
  const std::string name =
      saved.folder / fs::path(saved.line.at("label_image").get<std::string>()).filename();
  const StoredMask file = blame(name, [&] { return decode_mask(read_file(name, kGibibyte)); });
  std::map<std::int64_t, std::int64_t> labels;
  for (const Json& entry : saved.line.at("classes")) {
    const std::int64_t label = labels[entry.at("label")] = saved.label_of(entry);
    if (label >= 0 && label < class_count_) continue;
    throw InputError("{}: has the class {}, which the dataset lacks", name,
                     json_text(entry.at("class")));
  }
  const at::Tensor found = convert_values(file, [&](std::int64_t value) { return labels[value]; });
  // A metric of saliency gets the labels in place of probabilities.
  const Fields predictions{{kPredicted, found.unsqueeze(0)},
                           {kForeground, found.unsqueeze(0).to(at::kFloat)}};
  const std::any record = saved.dataset->record(saved.index);
  add(count_file(file, name, mask_record(record),
                 [&](const at::Tensor& /*truth*/) { return guesses(predictions)[0]; }));
}

Scalars MaskMetric::compute(ProcessGroup& group) {
  group.sum(at::from_blob(sums_.data(), {std::ssize(sums_)}, at::kLong));
  if (output_) log_.info("The predictions are in {}", output_->path().string());
  if (format_only_) return {};
  describe(sums_, log_);
  return scores();
}

Scalars MaskMetric::score_file(const fs::path& predictions) {
  if (!fs::is_directory(predictions)) {
    throw InputError("{}: not a folder\n{} scores a folder with a PNG file for each image.",
                     predictions.string(), place_);
  }
  const PredictionFolder folder(predictions, dataset_);
  clear();
  std::mutex adding;
  int brightest = 0;
  sweep(dataset_.size(), "predictions", at::get_num_threads(), log_, [&](std::int64_t index) {
    const std::string image = dataset_.name(index);
    const StoredMask file = folder.read(image);
    const std::any own = dataset_.record(index);
    const MaskRecord& record = mask_record(own);
    const Counts counts =
        count_file(file, folder.file_of(image), record,
                   [&](const at::Tensor& truth) { return decode(file, truth, record.coding()); });
    const int brightness = file.brightness(std::ranges::max(file.values));
    const std::scoped_lock lock(adding);
    add(counts);
    brightest = std::max(brightest, brightness);
  });
  if (brightest == 1 && is_black_and_white(mask_record(dataset_.record(0)).coding())) {
    throw InputError(
        "{}: its files hold only 0 and 1, and would be taken for background throughout\nThe masks "
        "are binarized, so save the foreground as 255.",
        predictions.string());
  }
  describe(sums_, log_);
  return scores();
}

MaskMetric::Counts MaskMetric::count_file(
    const StoredMask& file, const std::string& name, const MaskRecord& record,
    const std::function<at::Tensor(const at::Tensor&)>& guess_for) const {
  const StoredMask mask = record.read();
  // No model has checked these labels.
  for (const Level& level : record.usable_levels(mask)) {
    if (level.label < class_count_ || level.label == kVoid || level.label == ignored_) continue;
    throw InputError(
        "{}: label {} is outside the {} classes\nIf it marks what to ignore, set ignore_index in "
        "{}. `trainer check` lists the values of all masks.",
        record.name(), level.label, class_count_, place_);
  }
  const at::Tensor truth = record.labels(mask);
  try {
    if (file.size != mask.size) {
      throw InputError(
          "it is {} x {}, and the mask {} is {} x {}\nSave predictions in the size of their "
          "images.",
          file.size.width, file.size.height, record.name(), mask.size.width, mask.size.height);
    }
    return count(truth, guess_for(truth));
  } catch (const InputError& error) {
    throw InputError("{}: {}", name, error.what());
  }
}

void MaskMetric::add(const Counts& counts) {
  std::ranges::transform(sums_, counts, sums_.begin(), std::plus());
}

Scalars MaskMetric::scores() const {
  Scalars prefixed;
  for (const auto& [name, value] : summarize(sums_)) {
    prefixed[prefix_ + name] = value;
  }
  return prefixed;
}

at::Tensor convert_values(const StoredMask& file,
                          const std::function<std::int64_t(std::int64_t)>& convert) {
  std::vector<std::uint8_t> table(std::ranges::max(file.values) + 1);
  for (std::int64_t value = 0; value < std::ssize(table); ++value) table[value] = convert(value);
  at::Tensor result = at::empty({file.size.height, file.size.width}, at::kByte);
  std::ranges::transform(file.values, result.data_ptr<std::uint8_t>(),
                         [&](std::uint16_t value) { return table[value]; });
  return result;
}

}  // namespace keel::segmentation
