// The files of a corpus of sign language. Each function throws InputError, naming the place.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/clips/clip.h"
#include "runtime/config/options.h"
#include "runtime/core/files.h"

namespace keel::sign {

struct Sentence {
  /// The clip, whose labels the caller fills in.
  clips::Clip clip;
  /// The name by which FrameStore::list finds the clip's frames.
  std::string stem;
};

/// One of Phoenix's corpus files, or one of SLRT's pickled lists, told apart by content.
std::vector<Sentence> read_corpus(const fs::path& path);

/// The numbers of the glosses, from SLRT's pickled dict or from a file with one on each line.
/// Several may share a number.
std::vector<std::pair<std::string, std::int64_t>> read_vocabulary(const fs::path& path);

/// `use_keypoints`: numbers, or SLRT's names for parts of COCO-WholeBody's 133. Empty for all.
std::vector<std::int64_t> read_keypoint_choice(const Options& options);

/// Picks [frames, chosen, 2] float32 out of [frames, points, 2 or more].
at::Tensor choose_keypoints(const at::Tensor& all, const std::vector<std::int64_t>& chosen);

/// One video's pickled array of keypoints, unchanged.
at::Tensor read_own_keypoints(const fs::path& path);

/// [frames, chosen, 2] float32 for each of the sentences, from SLRT's pickled dict of arrays.
std::vector<at::Tensor> read_keypoints(const fs::path& path, const std::vector<Sentence>& sentences,
                                       const std::vector<std::int64_t>& chosen);

std::vector<std::string> words_of(std::string_view sentence);

}  // namespace keel::sign
