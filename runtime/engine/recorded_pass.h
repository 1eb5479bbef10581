#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/core/log.h"
#include "runtime/core/tensors.h"
#include "runtime/device/graph.h"

namespace keel {

/// `runtime.cuda_graph`: records a micro-batch's forward and backward pass as a graph for each set
/// of shapes that occurs twice, and replays the graph from then on. A graph's first replay must
/// agree with a plain pass.
class RecordedPass {
 public:
  /// Takes a batch on the device, and returns the model's loss entries.
  using Pass = std::function<Fields(const Fields& batch)>;

  /// A pass adds its other results, such as the gradients, to `sums`. `where` is the place of the
  /// setting, for messages.
  RecordedPass(std::vector<at::Tensor> sums, std::string where, Log& log)
      : sums_(std::move(sums)), where_(std::move(where)), log_(log) {}

  /// One `pass` may differ from another only by its `key`, and by what tensors on the device hold.
  /// Throws InputError if a replay could not do what the pass does.
  Fields run(const Fields& batch, RandomKey key, const Pass& pass);

  /// Gives back the graphs' memory, and runs plain passes from now on.
  void give_up(std::string_view reason);

  /// Drops the graphs, so that the passes are recorded anew.
  void forget();

 private:
  struct Recording {
    int rehearsals = 0;
    /// How each key that the pass draws from derives from the batch's key. `keys` holds those keys
    /// on the device.
    std::vector<FoldJournal::Path> key_paths;
    at::Tensor keys;
    Fields inputs;
    Fields outputs;
    std::shared_ptr<GraphSources> sources;
    Graph graph;
    bool is_proven = false;
  };

  Fields rehearse(Recording& recording, const Fields& batch, RandomKey key, const Pass& pass) const;
  void record(Recording& recording, const Fields& batch, RandomKey key, const Pass& pass);
  Fields prove(Recording& recording, const Fields& batch, RandomKey key, const Pass& pass);
  static Fields replay(const Recording& recording, const Fields& batch, RandomKey key);
  /// Runs `work` with the sums zeroed, and returns the sums that it leaves. The present sums stay
  /// as they are.
  std::vector<at::Tensor> sums_of(const std::function<void()>& work) const;

  std::vector<at::Tensor> sums_;
  std::string where_;
  Log& log_;

  /// By the shapes of the batch.
  std::map<std::string, Recording> recordings_;
  c10::MempoolId_t pool_{};
  int graphs_ = 0;
  bool has_given_up_ = false;
};

}  // namespace keel
