#include "runtime/checkpoint/safetensors.h"
#include "runtime/data/transform.h"
#include "runtime/dist/progress.h"
#include "runtime/engine/hook.h"
#include "tests/support/components.h"
#include "tests/support/simulator.h"

namespace keel {
namespace {

void append_line(const std::string& file, const std::string& line) {
  OutputFile(file, OutputFile::Mode::append).write(line + "\n");
}

// Appends the name of every sample that is loaded to `file`.
class ListLoads final : public Transform {
 public:
  explicit ListLoads(const Options& options) : file_(options.get<std::string>("file")) {}

  void apply(Sample& sample, Random& /*random*/) const override { append_line(file_, sample.name); }

 private:
  std::string file_;
};

// Writes each sample's fields into `folder`, under the name of its file.
class DumpSample final : public Transform {
 public:
  explicit DumpSample(const Options& options) : folder_(options.get<std::string>("folder")) {
    fs::create_directories(folder_);
  }

  void apply(Sample& sample, Random& /*random*/) const override {
    OutputFile file(folder_ / (fs::path(sample.name).filename() += ".safetensors"));
    write_safetensors({sample.fields.begin(), sample.fields.end()},
                      [&](std::string_view bytes) { file.write(bytes); });
  }

 private:
  fs::path folder_;
};

// Restarts the random numbers from the one that names the sample's file, so a peer can follow them.
class SeedByName final : public Transform {
 public:
  explicit SeedByName(const Options& /*options*/) {}

  void apply(Sample& sample, Random& random) const override {
    random = Random(RandomKey::from_bits(std::stoull(fs::path(sample.name).stem())));
  }
};

// Appends its `tag` and the mount point to `file` whenever it is called.
class ListCalls final : public Hook {
 public:
  explicit ListCalls(const Options& options)
      : file_(options.get<std::string>("file")), tag_(options.get_or<std::string>("tag", "")) {}

  void before_run(Run& /*run*/) override { note(__func__); }
  void after_run(Run& /*run*/) override { note(__func__); }
  void before_train(Run& /*run*/) override { note(__func__); }
  void after_train(Run& /*run*/) override { note(__func__); }
  void before_train_epoch(Run& /*run*/) override { note(__func__); }
  void after_train_epoch(Run& /*run*/) override { note(__func__); }
  void before_train_iter(Run& /*run*/, std::span<const Batch> /*b*/) override { note(__func__); }
  void before_optimizer_step(Run& /*run*/, const Parameters& /*p*/) override { note(__func__); }
  void after_train_iter(Run& /*run*/, const StepReport& /*report*/) override { note(__func__); }
  void before_val(Run& /*run*/) override { note(__func__); }
  void after_val(Run& /*run*/) override { note(__func__); }
  void before_val_epoch(Run& /*run*/) override { note(__func__); }
  void after_val_epoch(Run& /*run*/, const Scalars& /*metrics*/) override { note(__func__); }
  void before_val_iter(Run& /*run*/, const EvaluationBatch& /*b*/) override { note(__func__); }

 private:
  void note(const char* mount_point) const { append_line(file_, tag_ + mount_point); }

  std::string file_;
  std::string tag_;
};

// Appends to `file` how many collectives the leader has started, after each step.
class ListCollectives final : public Hook {
 public:
  explicit ListCollectives(const Options& options) : file_(options.get<std::string>("file")) {}

  void after_train_iter(Run& run, const StepReport& /*report*/) override {
    if (run.group.is_leader()) append_line(file_, std::to_string(run.progress.collectives));
  }

 private:
  std::string file_;
};

// Appends one of the simulated accelerator's counts to `file`, after each step.
template <std::int64_t (*kTotal)()>
class ListCounts final : public Hook {
 public:
  explicit ListCounts(const Options& options) : file_(options.get<std::string>("file")) {}

  bool allows_working_ahead() const override { return true; }
  void after_train_iter(Run& /*run*/, const StepReport& /*report*/) override {
    append_line(file_, std::to_string(kTotal()));
  }

 private:
  std::string file_;
};

// Writes the starting weights into `folder`, then each step's micro-batches and gradients.
class Dump final : public Hook {
 public:
  explicit Dump(const Options& options)
      : folder_(options.get<std::string>("folder")),
        gradient_steps_(options.get_or<std::int64_t>("gradient_steps", 1)) {
    fs::create_directories(folder_);
  }

  void before_train(Run& run) override { write("weights", run.model.weights()); }

  void before_train_iter(Run& run, std::span<const Batch> batches) override {
    for (const Batch& batch : batches) {
      write(fmt::format("batch_{}_{}", run.step + 1, batch.number),
            {batch.fields.begin(), batch.fields.end()});
      TensorMap keys;
      for (const Layer* layer : run.model.descendants()) {
        keys[layer->path()] =
            at::tensor(static_cast<std::int64_t>(batch.key.fold(layer->path()).bits()));
      }
      write(fmt::format("keys_{}_{}", run.step + 1, batch.number), keys);
    }
  }

  void before_optimizer_step(Run& run, const Parameters& parameters) override {
    if (run.step >= gradient_steps_) return;
    TensorMap gradients;
    for (const Parameter& item : parameters.list()) gradients[item.name] = item.value.grad();
    write(fmt::format("gradients_{}", run.step + 1), gradients);
  }

 private:
  // Every rank writes the same weights and gradients, so each file is put in place whole.
  void write(const std::string& name, const TensorMap& tensors) const {
    const fs::path own = folder_ / fmt::format("{}.{}", name, getpid());
    OutputFile file(own);
    write_safetensors(tensors, [&](std::string_view bytes) { file.write(bytes); });
    fs::rename(own, folder_ / (name + ".safetensors"));
  }

  fs::path folder_;
  std::int64_t gradient_steps_;
};

}  // namespace

void register_witnesses(Registry& registry) {
  registry.add<Transform, ListLoads>("ListLoads");
  registry.add<Transform, DumpSample>("DumpSample");
  registry.add<Transform, SeedByName>("SeedByName");
  registry.add<Hook, ListCalls>("ListCalls");
  registry.add<Hook, ListCounts<simulator::stalls>>("ListStalls");
  registry.add<Hook, ListCounts<simulator::launches>>("ListLaunches");
  registry.add<Hook, ListCollectives>("ListCollectives");
  registry.add<Hook, Dump>("Dump");
}

}  // namespace keel
