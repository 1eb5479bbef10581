#pragma once

#include <cstdint>
#include <span>

#include "models/image/image.h"
#include "models/ops/masks/packed_masks.h"
#include "runtime/data/sample.h"

namespace keel::detection {

/// What a detector knows of a batch's N images besides their pixels.
struct ImageMetas {
  /// What only some heads need.
  struct Extras {
    enum class Masks : std::uint8_t { none, as_loaded, as_pixels };
    Masks masks = Masks::none;
    /// The counts are part of a batch's shapes, so batches that have them seldom share a graph.
    bool object_counts = false;
  };

  /// The size of the padded batch.
  Size input{};
  /// [N, 2] float32: each image's width and height, before and after its own padding to a multiple
  /// of `pad_size_divisor`.
  at::Tensor sizes{};
  at::Tensor padded_sizes{};
  /// [N, 2] float64: the factors that scale coordinates back to the original images.
  at::Tensor to_original{};
  /// The ground truth: boxes [N, G, 4] float32, and labels [N, G] padded with kNoObject. Both are
  /// undefined if the pipeline loads no annotations.
  at::Tensor objects{};
  at::Tensor labels{};

  /// With Extras::masks, if the pipeline loads them: the objects' masks, and the width and height
  /// [N, 2] of the maps that they lie on. As pixels, they also have their centres of mass [N, G,
  /// 2].
  PackedMasks masks{};
  at::Tensor mask_extents{};
  at::Tensor mask_centres{};
  /// With Extras::masks: [N, 2] int64 on the host, each original image's height and width.
  at::Tensor original_sizes{};
  /// With Extras::object_counts: the most objects in one image, and the objects in all of them.
  /// Ignored regions do not count.
  std::int64_t most_objects = 0;
  std::int64_t total_objects = 0;
  /// In an exported file, masks stay tensors in the size that the head gives them.
  bool keeps_masks_small = false;

  /// The number that the mask of each of `objects` in each of `images` has in `masks`.
  static at::Tensor mask_numbers(const at::Tensor& images, const at::Tensor& objects);

  /// Adds this struct's fields to a batch that has its images, on the host. With `pads_masks`,
  /// masks lie on maps of the batch's size, and otherwise of their image's.
  static void collate(std::span<const Sample> samples, std::int64_t pad_size_divisor,
                      const Extras& extras, bool pads_masks, Fields& batch);
  /// Updates the sizes after the whole batch was padded further, on the host.
  static void note_padding(Fields& batch, bool pads_masks);
  /// Updates the sizes, boxes and masks after the whole batch was resized, on the host.
  static void note_resize(Fields& batch, Size before, Size after);
  /// Pads the objects to 32, 128, 512 and so on, so that batches have few different shapes.
  static void pad_objects(Fields& batch);
  static ImageMetas of(const Fields& batch);
  /// For `count` images of one `size`, which are not scaled back.
  static ImageMetas in_exported_file(std::int64_t count, Size size, Size input);
};

}  // namespace keel::detection
