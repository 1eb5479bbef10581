#include "launch/commands.h"
#include "launch/prediction_files.h"
#include "runtime/config/load.h"
#include "runtime/core/stopwatch.h"
#include "runtime/core/text.h"
#include "runtime/device/trials.h"

namespace keel {
namespace {

// A status line on a terminal, and otherwise a line in the log now and then.
class Pace {
 public:
  Pace(std::int64_t total, std::string things, Log& log)
      : total_(total), things_(std::move(things)), log_(log) {}

  void advance() {
    constexpr double kSecondsBetweenLines = 10;
    const double rate = static_cast<double>(++done_) / clock_.seconds();
    const std::string text =
        fmt::format("{} of {} {}, {:.1f} a second, {} left", done_, total_, things_, rate,
                    format_duration(static_cast<double>(total_ - done_) / rate));
    log_.show_status(done_ < total_ ? text : "");
    if (log_.on_terminal() || since_line_.seconds() < kSecondsBetweenLines) return;
    log_.info("{}", text);
    since_line_.restart();
  }

 private:
  std::int64_t total_;
  std::string things_;
  Log& log_;
  std::int64_t done_ = 0;
  Stopwatch clock_;
  Stopwatch since_line_;
};

class PredictCommand {
 public:
  PredictCommand(const Arguments& arguments, const Inference& inference, Log& log)
      : arguments_(arguments),
        inference_(inference),
        task_(inference.task()),
        log_(log),
        options_(arguments.prediction),
        folder_(arguments.out.empty() ? "predictions" : arguments.out),
        inputs_(expand_inputs(arguments.inputs, task_, log)),
        files_(folder_) {
    options_.showing.thresholds =
        inference.thresholds(arguments.thresholds, options_.showing.min_score);
    using Format = ResultRequest::Format;
    if (!arguments.coco_results.empty()) add_writer(Format::coco_results, "--coco-results");
    if (!arguments.labels.empty())
      add_writer(arguments.labels == "coco" ? Format::coco_labels : Format::yolo_labels,
                 "--labels");
  }

  int run() {
    std::vector<std::string> stills;
    for (const std::string& input : inputs_) {
      attempt([&] {
        blame(input, [&] {
          const std::unique_ptr<Movie> movie = task_.open_movie(input);
          movie ? predict_movie(input, *movie) : stills.push_back(input);
        });
      });
    }
    predict_stills(stills);
    for (const std::string& failure : take_failed_trials()) log_.warn("{}", failure);
    files_.finish(failures_ > 0);
    for (const auto& writer : writers_) log_.info("Wrote {}", writer->finish().string());
    log_.info("The results for {} of {} inputs are in {}", inputs_.size() - failures_,
              inputs_.size(), folder_.string());
    return failures_ == 0 ? 0 : static_cast<int>(Fault::input);
  }

 private:
  void add_writer(ResultRequest::Format format, std::string_view flag) {
    writers_.push_back(task_.open_writer({format, folder_, common_root(arguments_.inputs),
                                          arguments_.coco_results, arguments_.force}));
    if (!writers_.back()) throw InputError("{} is for detectors, and this model is none", flag);
  }

  void attempt(const std::function<void()>& action) {
    try {
      action();
    } catch (const InputError& error) {
      log_.error("{}", error.what());
      ++failures_;
    }
  }

  void emit(const Json& line) {
    log_.show_status("");
    fmt::print("{}", files_.write_line(line));
    std::fflush(stdout);
  }

  void predict_stills(const std::vector<std::string>& paths) {
    Pace pace(std::ssize(paths), "inputs", log_);
    const auto deliver = [&](const Predicted& input) {
      attempt([&] {
        if (input.error) throw InputError(*input.error);
        for (const auto& writer : writers_)
          writer->add(input.sample, input.fields, options_.showing);
        emit(files_.add(paths[input.number], input));
      });
      pace.advance();
    };
    predict_stream(
        inference_, std::ssize(paths), options_,
        {[&](std::int64_t i) { return blame(paths[i], [&] { return task_.open(paths[i]); }); },
         [&](Predicted& input) {
           describe_prediction(task_, options_.showing, arguments_.draws, input);
         },
         deliver});
  }

  void predict_movie(const std::string& path, Movie& movie) {
    if (!writers_.empty())
      throw InputError("is a video, and --labels and --coco-results are for images");
    const fs::path output = files_.video_for(path);
    movie.start_writing(output);
    Pace pace(movie.frame_count(), "frames", log_);
    const auto finish = [&](Predicted& frame) {
      frame.summary = task_.describe(frame.fields, options_.showing);
      if (arguments_.draws)
        frame.painted = movie.paint(frame.sample, frame.fields, options_.showing);
    };
    const auto deliver = [&](Predicted& frame) {
      if (frame.error) throw InputError(*frame.error);
      frame.summary.update(
          {{"input", path}, {"frame", frame.number}, {"seconds", movie.seconds_at(frame.number)}});
      if (arguments_.draws) {
        movie.write(frame.number, frame.painted);
        frame.summary["video"] = output.string();
      }
      emit(frame.summary);
      pace.advance();
    };
    predict_stream(inference_, movie.frame_count(), options_,
                   {[&](std::int64_t i) { return task_.adopt(movie.read(i)); }, finish, deliver,
                    /*opens_in_order=*/true});
    if (arguments_.draws) movie.finish_writing();
  }

  const Arguments& arguments_;
  const Inference& inference_;
  const Task& task_;
  Log& log_;
  StreamOptions options_;
  fs::path folder_;
  std::vector<std::string> inputs_;
  PredictionFiles files_;
  std::vector<std::unique_ptr<ResultWriter>> writers_;
  std::size_t failures_ = 0;
};

}  // namespace

std::unique_ptr<Inference> open_inference(const Arguments& arguments,
                                          const std::vector<Override>& overrides,
                                          const Registry& registry, Log& log) {
  if (arguments.config.empty())
    return std::make_unique<Inference>(arguments.subject, overrides, registry, log);
  return std::make_unique<Inference>(load_config_file(arguments.config, overrides).settings(),
                                     arguments.subject, registry, log);
}

int predict(const Arguments& arguments, const Host& host) {
  // Standard output is for the predictions.
  Log log(stderr);
  log.set_pattern("%v");
  const Process::Claim claim =
      host.process.claim({.threads = host.process.default_threads(1), .caching_allocator = true});
  const std::unique_ptr<Inference> inference =
      open_inference(arguments, arguments.overrides, host.registry, log);
  return PredictCommand(arguments, *inference, log).run();
}

}  // namespace keel
