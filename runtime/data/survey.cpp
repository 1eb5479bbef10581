#include "runtime/data/survey.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <unordered_set>

#include "runtime/data/sweep.h"
#include "runtime/data/transform.h"

namespace keel {
namespace {

std::vector<std::int64_t> distinct_samples(const Dataset& dataset) {
  std::vector<std::int64_t> indices;
  std::unordered_set<std::string> seen;
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    const std::string file = dataset.file(i);
    if (file.empty() || seen.insert(fmt::format("{} {}", file, dataset.categories(i))).second) {
      indices.push_back(i);
    }
  }
  return indices;
}

std::vector<Survey::ClassCount> count_classes_among(const Dataset& dataset,
                                                    const std::vector<std::int64_t>& indices) {
  std::vector<Survey::ClassCount> counts(dataset.classes().count);
  for (const std::int64_t index : indices) {
    const std::vector<std::int64_t> labels = dataset.categories(index);
    for (const auto label : labels) ++counts.at(label).labels;
    for (const auto label : std::set(labels.begin(), labels.end())) ++counts[label].samples;
  }
  return counts;
}

class Surveyor {
 public:
  Surveyor(const Dataset& dataset, const SampleUser& use)
      : dataset_(dataset), use_(use), indices_(distinct_samples(dataset)) {}

  Survey run(int threads, Log& log) {
    sweep(size(), "samples", threads, log, [this](std::int64_t place) { try_visit(place); });
    survey_.samples = size();
    survey_.classes = count_classes_among(dataset_, indices_);
    for (auto& [name, values] : survey_.sizes) std::ranges::sort(values);
    for (auto* list : {&survey_.bad, &survey_.rejected}) {
      std::ranges::sort(*list, {}, &BadSample::reason);
    }
    for (auto& [place, picture] : pictures_) survey_.pictures.push_back(std::move(picture));
    return std::move(survey_);
  }

 private:
  std::int64_t size() const { return std::ssize(indices_); }

  void try_visit(std::int64_t place) {
    try {
      count_values(indices_[place]);
      visit(place);
    } catch (const InputError& error) {
      note(survey_.bad, place, error);
    } catch (const RejectedSample& error) {
      note(survey_.rejected, place, error);
    }
  }

  void count_values(std::int64_t index) {
    const std::vector<ValueCount> counts = dataset_.count_values(index);
    const std::scoped_lock lock(mutex_);
    survey_.count_values(counts);
  }

  void visit(std::int64_t place) {
    const std::int64_t index = indices_[place];
    Sample sample = dataset_.load(index, RandomKey(index));
    dataset_.verify(index);
    const Measurements sizes = dataset_.measure(index, sample);
    const bool begins_a_part = place * kSurveyPictures % size() < kSurveyPictures;
    std::string png = begins_a_part ? dataset_.picture(index, sample) : "";
    if (use_) use_(sample);

    const std::scoped_lock lock(mutex_);
    for (const auto& [name, values] : sizes) {
      std::ranges::copy(values, std::back_inserter(survey_.sizes[name]));
    }
    if (!png.empty()) pictures_[place] = {sample.name, std::move(png)};
  }

  void note(std::vector<BadSample>& list, std::int64_t place, const Error& error) {
    const std::scoped_lock lock(mutex_);
    list.push_back({dataset_.name(indices_[place]), error.what()});
  }

  const Dataset& dataset_;
  const SampleUser& use_;
  std::vector<std::int64_t> indices_;
  std::mutex mutex_;
  Survey survey_;
  std::map<std::int64_t, Survey::Picture> pictures_;
};

}  // namespace

void Survey::count_values(const std::vector<ValueCount>& counts) {
  for (const auto& [value, meaning, count] : counts) {
    ClassCount& total = values[{value, meaning}];
    ++total.samples;
    total.labels += count;
  }
}

std::vector<Survey::ClassCount> count_classes(const Dataset& dataset) {
  return count_classes_among(dataset, distinct_samples(dataset));
}

Survey survey_dataset(const Dataset& dataset, int threads, Log& log, const SampleUser& use) {
  return Surveyor(dataset, use).run(threads, log);
}

}  // namespace keel
