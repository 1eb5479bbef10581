#include "deploy/exporter.h"

#include <numeric>

#include <ATen/ATen.h>

#include "deploy/comparison.h"
#include "deploy/onnx.h"
#include "deploy/translation.h"
#include "runtime/core/timeline.h"

namespace keel::deploy {
namespace {

constexpr const char* kPixels = "img";

struct BatchSize {
  std::int64_t count;
  std::int64_t height;
  std::int64_t width;
};

// The shapes that a model is traced on. Their sides leave many different remainders, so that few
// formulas of them agree by chance.
constexpr std::array<BatchSize, 8> kProbes{{{2, 256, 320},
                                            {1, 229, 387},
                                            {3, 301, 242},
                                            {1, 448, 258},
                                            {1, 270, 517},
                                            {1, 398, 331},
                                            {1, 531, 284},
                                            {1, 345, 448}}};

// The first of these that the model takes is traced too. A map then has fewer candidates than a
// detector keeps, which shows that their count may vary.
constexpr std::array<BatchSize, 3> kSmallProbes{{{1, 17, 27}, {1, 67, 75}, {1, 131, 150}}};

// Which images a file takes.
struct Freedom {
  bool in_height;
  bool in_width;
  std::int64_t divisor = 1;
};

class Exporter {
 public:
  Exporter(const ExportRequest& request, Log& log)
      : request_(request), log_(log), deployment_(request.model.deployment(request.options)) {
    const at::Tensor& example = request.examples.front().fields.at(kPixels);
    usual_ = {2, example.size(0), example.size(1)};
    const std::vector<std::int64_t>& size =
        request.size.empty() ? deployment_.window : request.size;
    if (!size.empty()) usual_ = {2, size.front(), size.back()};
  }

  std::string run() {
    const std::int64_t least = is_raw() ? deployment_.size_divisor : 1;
    std::vector<Freedom> choices{{false, false, least}};
    if (request_.size.empty()) {
      choices.insert(
          choices.begin(),
          {{true, true, least}, {true, true, std::lcm(least, 32)}, {false, true, least}});
    }
    std::string first_reason;
    for (const Freedom& freedom : choices) {
      try {
        const std::string bytes = make_file(freedom);
        if (!first_reason.empty()) log_.info("The file does not take every size: {}", first_reason);
        return bytes;
      } catch (const Untraceable& error) {
        if (&freedom == &choices.back()) {
          throw InputError("this model cannot be exported: {}{}", error.what(),
                           is_raw() ? "" : "\n--raw leaves out its post-processing.");
        }
        log_.debug("{}", error.what());
        if (first_reason.empty()) first_reason = headline_of(error);
      }
    }
    return {};
  }

 private:
  bool is_raw() const { return request_.options.is_raw; }

  BatchSize allowed(BatchSize wanted, const Freedom& freedom) const {
    const auto side = [&](bool is_free, std::int64_t own, std::int64_t usual) {
      return divide_up(is_free ? own : usual, freedom.divisor) * freedom.divisor;
    };
    return {wanted.count, side(freedom.in_height, wanted.height, usual_.height),
            side(freedom.in_width, wanted.width, usual_.width)};
  }

  // A file takes RGB, whatever the pipeline gives.
  at::Tensor swapped(const at::Tensor& images) const {
    return request_.is_rgb || images.size(3) == 1 ? images : images.flip(3);
  }

  // The examples, in turn and stretched to that size.
  Fields inputs_of(BatchSize size, std::size_t first = 0) const {
    Named<std::vector<at::Tensor>> rows;
    for (std::int64_t i = 0; i < size.count; ++i) {
      const Fields& example = request_.examples[(first + i) % request_.examples.size()].fields;
      const at::Tensor maps = example.at(kPixels).permute({2, 0, 1}).unsqueeze(0).to(at::kFloat);
      rows[Deployment::kImages].push_back(
          at::upsample_bilinear2d(maps, {size.height, size.width}, /*align_corners=*/false)[0]
              .permute({1, 2, 0})
              .to(at::kByte));
      for (const std::string& name : deployment_.further_inputs) {
        if (example.contains(name)) rows[name].push_back(example.at(name).to(at::kFloat));
      }
    }
    Fields inputs;
    for (const auto& [name, list] : rows) inputs[name] = at::stack(list);
    at::Tensor& images = inputs[Deployment::kImages];
    images = is_raw() ? deployment_.normalize(images) : swapped(images);
    return inputs;
  }

  Fields compute(Fields inputs, LayerObserver* observer = nullptr) const {
    if (!is_raw()) inputs[Deployment::kImages] = swapped(inputs.at(Deployment::kImages));
    ProcessGroup alone;
    try {
      return deployment_.run(inputs,
                             {.compute = {.tuned = false}, .group = &alone, .observer = observer});
    } catch (const InputError& error) {
      throw Untraceable(error.what());
    } catch (const c10::Error& error) {
      if (as_error(error).fault() == Fault::resource) throw;
      throw Untraceable(headline_of(error));
    }
  }

  Graph make_graph(const Freedom& freedom) const {
    const bool is_free = freedom.in_height || freedom.in_width;
    const TensorMap weights = request_.model.weights();
    std::vector<Trace> traces;
    const auto add_trace = [&](BatchSize probe) {
      log_.show_status(fmt::format("Tracing, pass {}", traces.size() + 1));
      traces.push_back(record_trace(
          [this](const Fields& inputs) { return compute(inputs); },
          inputs_of(allowed(probe, freedom)), weights,
          [](const std::string& name) { return Operators::all().find(name) != nullptr; }));
    };
    for (const BatchSize& probe : std::span(kProbes).first(is_free ? kProbes.size() : 3)) {
      add_trace(probe);
      if (is_free && !traces.back().holds_for_any_size) {
        throw Untraceable("the image's size decides what one of its layers does");
      }
    }
    for (std::size_t i = 0; is_free && traces.size() == kProbes.size() && i < kSmallProbes.size();
         ++i) {
      try {
        add_trace(kSmallProbes.at(i));
      } catch (const Untraceable& error) {
        log_.debug("The model takes no image that small: {}", error.what());
      }
    }
    log_.show_status("");
    return translate(traces, [&](const std::string& port, std::size_t axis) -> std::string {
      if (axis == 0) return "batch";
      if (port != Deployment::kImages) return fmt::format("{}_{}", port, axis);
      return axis == (is_raw() ? 2U : 1U) ? "height" : "width";
    });
  }

  Named<std::string> metadata(const Freedom& freedom) const {
    Json notes = request_.notes;
    notes.update(deployment_.notes);
    notes["channels"] = "RGB";
    if (is_raw()) {
      Json& normalization = notes["normalization"];
      if (normalization["swaps_channels"] == request_.is_rgb) notes["channels"] = "BGR";
      normalization.erase("swaps_channels");
    }
    if (request_.examples.front().fields.at(kPixels).size(2) == 1) notes["channels"] = "grey";
    notes["size_divisor"] = freedom.divisor;
    if (!deployment_.window.empty()) notes["window"] = deployment_.window;
    if (!request_.options.thresholds.empty()) notes["thresholds"] = request_.options.thresholds;
    notes["task"] = deployment_.task;
    Named<std::string> texts;
    for (const auto& [key, value] : notes.items()) {
      texts[key] = value.is_string() ? value.get<std::string>() : json_text(value);
    }
    return texts;
  }

  std::string make_file(const Freedom& freedom) const {
    const Graph graph = make_graph(freedom);
    const std::string bytes = onnx_file_of(graph, metadata(freedom));
    const Function file = open_onnx_file(bytes);
    bool has_compared = false;
    std::vector<std::string> tried;
    for (const BatchSize& wanted :
         {usual_, {1, usual_.height * 9 / 8 + 3, usual_.width * 7 / 8 + 2}}) {
      const BatchSize size = allowed(wanted, freedom);
      has_compared |= compare(file, inputs_of(size, 2 * tried.size()));
      tried.push_back(fmt::format("{} of {} x {}", size.count, size.width, size.height));
    }
    if (!has_compared && !is_raw()) check_the_network(freedom);
    log_.info("ONNX Runtime gives Keel's results, on batches of {}", fmt::join(tried, " and "));
    describe(graph);
    return bytes;
  }

  // Returns false if these inputs can tell nothing about the file.
  bool compare(const Function& file, const Fields& inputs) const {
    const Fields keels = compute(inputs);
    const Fields files = file(inputs);
    try {
      return require_same_outputs(keels, files, deployment_.rows_are_a_set);
    } catch (const Untraceable&) {
      const auto detect = std::bind_front(&Exporter::compute, this, inputs);
      if (deployment_.rows_are_a_set && hinges_on_rounding(detect)) return false;
      throw;
    }
  }

  void check_the_network(Freedom freedom) const {
    log_.info(
        "The model finds nothing in the images at hand, or its scores tie there, so its raw "
        "outputs are compared");
    ExportRequest raw = request_;
    raw.options = {.is_raw = true};
    freedom.divisor = std::lcm(freedom.divisor, deployment_.size_divisor);
    Log silent;
    Exporter(raw, silent).make_file(freedom);
  }

  void describe(const Graph& graph) const {
    for (const auto& [kind, ports] :
         {std::pair{"Input", &graph.inputs()}, {"Output", &graph.outputs()}}) {
      for (const auto& [name, dtype, shape] : *ports) {
        std::vector<std::string> sizes;
        sizes.reserve(shape.size());
        for (const auto& size : shape) {
          sizes.push_back(std::visit([](const auto& own) { return fmt::to_string(own); }, size));
        }
        log_.info("{} {}: {} [{}]", kind, name, c10::getDtypeNames(dtype).first,
                  fmt::join(sizes, ", "));
      }
    }
  }

  const ExportRequest& request_;
  Log& log_;
  Deployment deployment_;
  BatchSize usual_{};
};

}  // namespace

std::string export_to_onnx(const ExportRequest& request, Log& log) {
  const at::NoGradGuard no_grad;
  return Exporter(request, log).run();
}

}  // namespace keel::deploy
