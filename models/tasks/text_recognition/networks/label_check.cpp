#include "models/tasks/text_recognition/networks/label_check.h"

#include <algorithm>
#include <set>

#include "models/ops/loss/ctc.h"
#include "models/text/record.h"
#include "runtime/core/text.h"
#include "runtime/core/unicode.h"
#include "runtime/data/sweep.h"
#include "runtime/data/transform.h"

namespace keel::text_recognition {
namespace {

constexpr std::int64_t kProbes = 32;
constexpr std::int64_t kMostDecoded = 20'000;

// A sample's frame count, or nothing if it does not load, which the data loader will report.
std::optional<std::int64_t> frames_at(const Dataset& dataset, std::int64_t index,
                                      const FrameCounter& count_frames) {
  try {
    return count_frames(dataset.load(index, RandomKey(index)));
  } catch (const Error& error) {
    if (error.fault() != Fault::input) throw;
    return std::nullopt;
  }
}

// The frame count of every image, if the pipeline seems to give them all the same count.
std::optional<std::int64_t> fixed_frames(const Dataset& dataset, const FrameCounter& count_frames) {
  std::set<std::int64_t> seen;
  for (std::int64_t i = 0; i < kProbes; ++i) {
    if (const auto frames = frames_at(dataset, i * dataset.size() / kProbes, count_frames)) {
      seen.insert(*frames);
    }
  }
  return seen.size() == 1 ? std::optional(*seen.begin()) : std::nullopt;
}

std::vector<std::int64_t> measure_labels(const Dataset& dataset, const Spelling& spelling,
                                         const auto& measure) {
  std::vector<std::int64_t> sizes(dataset.size());
  for (std::int64_t index = 0; index < dataset.size(); ++index) {
    const text::TextImage& image = text::text_image_of(dataset.record(index));
    sizes[index] =
        blame(image.name, [&] { return measure(spelling.encode(text::label_of(image))); });
  }
  return sizes;
}

// A dictionary `with_unknown` takes any label, and would teach nothing but its unknown token.
void count_unknown_characters(const Dataset& dataset, const Spelling& spelling,
                              const DataCheck& check) {
  std::int64_t all = 0;
  std::int64_t unknown = 0;
  std::set<char32_t> kinds;
  for (std::int64_t index = 0; index < dataset.size(); ++index) {
    for (const char32_t code :
         spelling.characters_of(text::label_of(text::text_image_of(dataset.record(index))))) {
      ++all;
      if (spelling.dictionary().has(code)) continue;
      ++unknown;
      kinds.insert(code);
    }
  }
  if (all == 0) throw InputError("{}: every label is empty", check.key);
  if (unknown == 0) return;
  std::vector<std::string> shown(kinds.size());
  std::ranges::transform(kinds, shown.begin(), [](char32_t code) {
    return fmt::format("'{}'", encode_utf8({&code, 1}));
  });
  const std::string finding =
      fmt::format("{}: the dictionary ({}) lacks {} of the labels' {} characters: {}", check.key,
                  spelling.dictionary().where(), unknown, all, abridged(shown, 20));
  if (2 * unknown > all) {
    throw InputError(
        "{}\nAdd them to it. If only their case differs, set letter_case in module_loss.", finding);
  }
  check.log.warn("{}\nThey are taught as unknown.", finding);
}

}  // namespace

void check_label_lengths(const Dataset& dataset, const Spelling& spelling, std::int64_t longest,
                         const DataCheck& check) {
  const auto lengths =
      measure_labels(dataset, spelling, [](const auto& label) { return std::ssize(label); });
  if (!check.decode) return;
  count_unknown_characters(dataset, spelling, check);
  std::vector<std::string> too_long;
  for (std::int64_t index = 0; index < dataset.size(); ++index) {
    if (lengths[index] > longest) too_long.push_back(dataset.name(index));
  }
  if (too_long.empty()) return;
  const std::string finding = fmt::format(
      "{}: {} of {} labels have more than {} characters: {}\nRaise the decoder's max_seq_len.",
      check.key, too_long.size(), dataset.size(), longest, abridged(too_long));
  if (2 * std::ssize(too_long) > dataset.size()) throw InputError("{}", finding);
  check.log.warn("{}\nOnly their first characters are taught.", finding);
}

void check_ctc_labels(const Dataset& dataset, const CtcModuleLoss& loss,
                      const FrameCounter& count_frames, std::string_view advice,
                      const DataCheck& check) {
  const auto needed =
      measure_labels(dataset, loss, [](const auto& label) { return ctc_frames_needed(label); });
  if (!check.decode) return;
  count_unknown_characters(dataset, loss, check);
  const std::optional<std::int64_t> fixed = fixed_frames(dataset, count_frames);
  const std::int64_t count = fixed ? dataset.size() : std::min(dataset.size(), kMostDecoded);
  const auto index_of = [&](std::int64_t i) { return i * dataset.size() / count; };
  std::vector<std::optional<std::int64_t>> frames(count, fixed);
  if (!fixed) {
    sweep(count, "images", check.threads, check.log,
          [&](std::int64_t i) { frames[i] = frames_at(dataset, index_of(i), count_frames); });
  }

  std::vector<std::string> too_long;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t wanted = needed[index_of(i)];
    if (const std::int64_t given = frames[i].value_or(wanted); wanted > given) {
      too_long.push_back(
          fmt::format("{} (needs {} frames, has {})", dataset.name(index_of(i)), wanted, given));
    }
  }
  if (too_long.empty()) return;
  const std::string finding = fmt::format(
      "{}: {} of {} labels{} are too long for their images: {}\n{}", check.key, too_long.size(),
      count, count < dataset.size() ? " that were tried" : "", abridged(too_long), advice);
  if (2 * std::ssize(too_long) > count) throw InputError("{}", finding);
  check.log.warn(
      "{}\n{}", finding,
      loss.keeps_long_labels() ? "They add no loss." : "Other samples take their places.");
}

}  // namespace keel::text_recognition
