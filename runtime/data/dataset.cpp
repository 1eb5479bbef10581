#include "runtime/data/dataset.h"

#include <algorithm>

#include "runtime/core/text.h"
#include "runtime/data/transform.h"

namespace keel {
namespace {

constexpr std::int64_t kTries = 8;

// A bad file or two says nothing about the pipeline, so samples from all over are tried.
Sample first_good_sample(const Dataset& dataset) {
  const std::int64_t tries = std::min(dataset.size(), kTries);
  Random random{RandomKey()};
  for (std::int64_t i = 0, bad = 0;; ++i) {
    try {
      if (i < tries) return dataset.load(i * dataset.size() / tries, RandomKey());
      return dataset.load(random.below(dataset.size()), RandomKey(i));
    } catch (const RejectedSample&) {
      if (i >= RejectedSample::kMaxInARow) throw;
    } catch (const InputError&) {
      if (++bad == tries) throw;
    }
  }
}

}  // namespace

Sample Dataset::open_sample(std::int64_t /*index*/, RandomKey /*key*/) const {
  throw InputError("this type of dataset cannot take another pipeline than its own");
}

Json DataInfo::to_json() const {
  return {{"class_names", classes.names}, {"class_count", classes.count}, {"shapes", shapes}};
}

DataInfo DataInfo::from_json(const Json& json) {
  DataInfo info;
  json.at("class_names").get_to(info.classes.names);
  json.at("class_count").get_to(info.classes.count);
  json.at("shapes").get_to(info.shapes);
  return info;
}

DataInfo describe_data(const Dataset& dataset) {
  DataInfo info{dataset.classes()};
  const Sample sample = first_good_sample(dataset);
  for (const auto& [name, field] : sample.fields) info.shapes[name] = field.sizes().vec();
  return info;
}

std::vector<Sample> some_good_samples(const Dataset& dataset) {
  const std::int64_t tries = std::min(dataset.size(), kTries);
  std::vector<Sample> samples;
  for (std::int64_t i = 0; i < tries; ++i) {
    try {
      samples.push_back(dataset.load(i * dataset.size() / tries, RandomKey()));
    } catch (const Error& error) {
      if (error.fault() != Fault::input) throw;
    }
  }
  return samples;
}

void require_a_sound_sample(std::string_view key, const Dataset& dataset,
                            const FlawFinder& flaw_of) {
  const std::int64_t tries = std::min<std::int64_t>(dataset.size(), 64);
  std::int64_t flawed = 0;
  std::string example;
  Random random{RandomKey()};
  for (std::int64_t i = 0; i < tries; ++i) {
    // At random and not evenly, which could meet the same sample in each round of a RepeatDataset.
    const std::int64_t index = tries == dataset.size() ? i : random.below(dataset.size());
    std::optional<std::string> flaw;
    try {
      flaw = flaw_of(index, dataset.load(index, RandomKey(index)));
    } catch (const Error& error) {
      if (error.fault() != Fault::input) throw;
    }
    if (!flaw) continue;
    if (flaw->empty()) return;
    if (flawed++ == 0) example = fmt::format("{} {}", dataset.name(index), *flaw);
  }
  if (flawed == 0) return;
  throw InputError("{}: nothing can be learnt from any of the {} samples that were tried\n{}", key,
                   flawed, example);
}

std::unique_ptr<Dataset> build_dataset(const Options& options, const Dataset::Context& context) {
  auto dataset = context.registry.build<Dataset>(options, context);
  const std::vector<std::string> names = dataset->classes().names;
  if (context.class_names.empty() || names == context.class_names) return dataset;
  for (std::int64_t own = 0;
       const std::int64_t label : renumber_classes(names, context.class_names, options.where())) {
    if (label == own++) continue;
    options.fail({},
                 fmt::format("numbers its classes in another order than the training set\nHere: "
                             "{}\nTraining: {}",
                             abridged(names, 100), abridged(context.class_names, 100)));
  }
  return dataset;
}

}  // namespace keel
