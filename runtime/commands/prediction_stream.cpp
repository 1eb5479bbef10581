#include "runtime/commands/prediction_stream.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <map>

#include <ATen/Parallel.h>

#include "runtime/core/timeline.h"

namespace keel {
namespace {

constexpr const char* kImageField = "img";
// What the inputs that are under way at once may take, and how many they may be.
constexpr std::int64_t kChunkBytes = 256L << 20U;
constexpr std::int64_t kLargestChunk = 64;
// The bytes of input in a batch. A CPU is fastest on maps that stay in its caches.
constexpr std::int64_t kCpuBatchBytes = 1L << 20U;
constexpr std::int64_t kDeviceBatchBytes = 32L << 20U;

using Chunk = std::vector<Predicted>;

std::int64_t bytes_of(const Fields& fields) {
  std::size_t bytes = 1;
  for (const auto& [name, field] : fields) bytes += field.nbytes();
  return static_cast<std::int64_t>(bytes);
}

void attempt(Predicted& input, const auto& action) {
  try {
    if (!input.error) action();
  } catch (const InputError& error) {
    input.error = error;
  }
}

// Inputs differ in cost, so each thread takes the next that is free.
void attempt_in_parallel(Chunk& chunk, const std::function<void(Predicted&)>& action) {
  std::atomic<std::size_t> next = 0;
  at::parallel_for(0, std::ssize(chunk), 1, [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
    for (std::size_t i = next++; i < chunk.size(); i = next++) {
      attempt(chunk[i], [&] { action(chunk[i]); });
    }
  });
}

class Stream {
 public:
  Stream(const Inference& inference, const StreamOptions& options)
      : inference_(inference), options_(options) {
    const bool overlap_fits = options.tile_overlap >= 0 && options.tile_overlap <= 0.9;
    if (options.batch_size < 0 || options.tile_size < 0 || !overlap_fits) {
      throw InputError(
          "sizes of batches and tiles cannot be negative, and tiles overlap by 0 to 0.9");
    }
    if (options.tile_size > 0 && !inference.task().tile_joiner()) {
      throw InputError("this model cannot predict in tiles\nDetectors and segmentors can.");
    }
  }

  void run(std::int64_t count, const StreamStages& stages) {
    // Beside an accelerator the cores are free to load the next chunk.
    const auto when =
        inference_.compute().device.is_cpu() ? std::launch::deferred : std::launch::async;
    const auto load_from = [&](std::int64_t first, std::int64_t size) {
      return std::async(
          when, [=, this, &stages] { return load(first, std::min(size, count - first), stages); });
    };
    std::future<Chunk> next = load_from(0, least_chunk());
    for (std::int64_t done = 0; done < count;) {
      Chunk chunk = next.get();
      done += std::ssize(chunk);
      next =
          load_from(done, std::max(std::min(kChunkBytes / largest_, kLargestChunk), least_chunk()));
      if (options_.tile_size > 0) {
        for (Predicted& input : chunk) attempt(input, [&] { predict_in_tiles(input); });
      } else {
        predict_in_batches(chunk);
      }
      attempt_in_parallel(chunk, stages.finish);
      std::ranges::for_each(chunk, stages.deliver);
    }
  }

 private:
  std::int64_t least_chunk() const {
    return options_.tile_size > 0
               ? 1
               : std::max<std::int64_t>(options_.batch_size, at::get_num_threads());
  }

  Chunk load(std::int64_t first, std::int64_t size, const StreamStages& stages) {
    Chunk chunk(size);
    for (std::int64_t number = first; Predicted& input : chunk) {
      input.number = number++;
      if (stages.opens_in_order) input.sample = stages.open(input.number);
    }
    std::mutex measuring;
    attempt_in_parallel(chunk, [&](Predicted& input) {
      if (!stages.opens_in_order) input.sample = stages.open(input.number);
      const std::int64_t opened = bytes_of(input.sample.fields);
      if (options_.tile_size == 0) inference_.prepare(input.sample);
      const std::scoped_lock lock(measuring);
      // The picture of a prediction takes about as much as its input.
      largest_ = std::max(largest_, 2 * opened + bytes_of(input.sample.fields));
    });
    return chunk;
  }

  std::int64_t batch_size_for(const Sample& sample) const {
    if (options_.batch_size > 0) return options_.batch_size;
    const bool is_cpu = inference_.compute().device.is_cpu();
    return std::max((is_cpu ? kCpuBatchBytes : kDeviceBatchBytes) / bytes_of(sample.fields), 1L);
  }

  void predict_in_batches(Chunk& chunk) const {
    std::map<std::string, std::vector<Predicted*>> by_shapes;
    for (Predicted& input : chunk) {
      std::string shapes;
      for (const auto& [name, field] : input.sample.fields)
        shapes += fmt::format("{}{}", name, field.sizes());
      if (!input.error) by_shapes[shapes].push_back(&input);
    }
    for (const auto& [shapes, alike] : by_shapes) {
      const std::size_t size = batch_size_for(alike.front()->sample);
      for (std::size_t first = 0; first < alike.size(); first += size) {
        predict_batch(std::span(alike).subspan(first, std::min(size, alike.size() - first)));
      }
    }
  }

  void predict_batch(std::span<Predicted* const> batch) const {
    std::vector<Sample> samples;
    for (const Predicted* input : batch) samples.push_back(input->sample);
    try {
      for (std::size_t i = 0; Fields& fields : inference_.predict(samples))
        batch[i++]->fields = std::move(fields);
    } catch (const InputError& error) {
      if (batch.size() == 1) batch[0]->error = error;
      // So that each error names its own input.
      for (std::size_t i = 0; i < batch.size() && batch.size() > 1; ++i)
        predict_batch(batch.subspan(i, 1));
    }
  }

  void predict_in_tiles(Predicted& input) const {
    const at::Tensor image = input.sample.fields.at(kImageField);
    const TileJoiner& joiner = *inference_.task().tile_joiner();
    const std::int64_t height = std::min(options_.tile_size, image.size(0));
    const std::int64_t width = std::min(options_.tile_size, image.size(1));
    std::vector<Tile> tiles;
    for (const std::int64_t top : tile_starts(image.size(0), height, options_.tile_overlap)) {
      for (const std::int64_t left : tile_starts(image.size(1), width, options_.tile_overlap))
        tiles.push_back({top, left, height, width});
    }
    if (tiles.size() > 1 && joiner.wants_whole_image())
      tiles.push_back({0, 0, image.size(0), image.size(1)});

    for (std::int64_t first = 0; first < std::ssize(tiles); first += kLargestChunk) {
      Chunk parts(std::min(kLargestChunk, std::ssize(tiles) - first));
      const auto tile_of = [&](const Predicted& part) -> Tile& {
        return tiles[first + (&part - parts.data())];
      };
      attempt_in_parallel(parts, [&](Predicted& part) {
        const Tile& tile = tile_of(part);
        part.sample = inference_.task().adopt(
            {{kImageField,
              image.narrow(0, tile.top, tile.height).narrow(1, tile.left, tile.width)}});
        part.sample.name = input.sample.name;
        inference_.prepare(part.sample);
      });
      predict_in_batches(parts);
      for (Predicted& part : parts) {
        if (part.error) throw InputError(*part.error);
        tile_of(part).prediction = std::move(part.fields);
      }
    }
    input.fields = joiner.join(tiles, image.size(0), image.size(1), options_.showing);
  }

  const Inference& inference_;
  const StreamOptions& options_;
  /// The most bytes that an input has taken so far.
  std::int64_t largest_ = 1;
};

}  // namespace

void predict_stream(const Inference& inference, std::int64_t count, const StreamOptions& options,
                    const StreamStages& stages) {
  Stream(inference, options).run(count, stages);
}

void describe_prediction(const Task& task, const Showing& showing, bool draws, Predicted& input) {
  input.summary = task.describe(input.fields, showing);
  if (draws) input.picture = task.draw(input.sample, input.fields, showing);
  input.label_image = task.encode_labels(input.fields);
}

std::vector<std::int64_t> tile_starts(std::int64_t side, std::int64_t size, double overlap) {
  if (side <= size) return {0};
  const auto stride =
      std::max(static_cast<std::int64_t>(static_cast<double>(size) * (1 - overlap)), 1L);
  const std::int64_t gaps = divide_up(side - size, stride);
  std::vector<std::int64_t> starts(gaps + 1);
  for (std::int64_t i = 0; i <= gaps; ++i) starts[i] = i * (side - size) / gaps;
  return starts;
}

}  // namespace keel
