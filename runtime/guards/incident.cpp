#include "runtime/guards/incident.h"

#include <algorithm>

#include "runtime/core/text.h"

namespace keel {
namespace {

// Each saved replay holds a copy of the weights. Past this many, only a halt still saves one.
constexpr std::ptrdiff_t kMaxReplays = 5;
constexpr const char* kReplayFolder = "replay";

struct Suspect {
  int rank;
  std::int64_t number;
  std::vector<std::string> samples;
  Diagnosis diagnosis;
};

// The micro-batch with the earliest bad value, or else the one that added most to the symptom.
Suspect find_culprit(const Incident& incident, Model& model, ProcessGroup& group) {
  Json own = Json::array();
  for (const Batch& batch : incident.batches) {
    const Diagnosis diagnosis =
        diagnose(model, batch, incident.context_for(batch), incident.replay.loss_scale);
    if (batch.is_filler) continue;
    own.push_back({group.rank(), batch.number, batch.names, diagnosis.to_json()});
  }
  std::vector<Suspect> suspects;
  for (const Json& share : group.gather(own)) {
    for (const Json& entry : share) {
      suspects.push_back({entry[0], entry[1], entry[2], Diagnosis::from_json(entry[3])});
    }
  }
  const bool by_loss = incident.verdict.symptom.starts_with("loss ");
  return std::ranges::max(suspects, {}, [&](const Suspect& suspect) {
    const Diagnosis& seen = suspect.diagnosis;
    const double size = by_loss ? seen.losses.at("loss") : seen.grad_norm;
    return std::tuple(seen.finding.has_value(),
                      seen.finding ? -static_cast<double>(seen.finding->position) : size,
                      -suspect.number);
  });
}

std::string write_report(Incident& incident, const Suspect& culprit, const fs::path& folder) {
  fs::create_directories(folder);
  const auto replays = std::ranges::count_if(fs::directory_iterator(folder), [](const auto& entry) {
    return fs::exists(entry.path() / kReplayFolder);
  });
  const fs::path path = unused_path(folder / fmt::format("step_{:08}", incident.replay.step));
  fs::create_directory(path);

  Json report = incident.facts;
  report.update({{"guard", incident.verdict.guard},
                 {"symptom", incident.verdict.symptom},
                 {"step", incident.replay.step},
                 {"rank", culprit.rank},
                 {"micro_batch", culprit.number},
                 {"samples", culprit.samples},
                 {"rerun", culprit.diagnosis.to_json()}});
  write_file_atomically(path / "incident.json", json_text(report, 2) + "\n");
  if (replays >= kMaxReplays && incident.verdict.action != Action::halt) {
    return fmt::format("The report is in {}.", path.string());
  }
  incident.replay.batch = *std::ranges::find(incident.batches, culprit.number, &Batch::number);
  incident.replay.diagnosis = culprit.diagnosis;
  incident.replay.write(path);
  return fmt::format("To see it again: trainer replay {}", shell_quoted(path.string()));
}

}  // namespace

void Replay::write(const fs::path& incident) const {
  Checkpoint checkpoint{.step = step, .reason = "incident", .config = config};
  checkpoint.parts[Checkpoint::kModel] = {data.to_json(), weights};
  checkpoint.parts["batch"] = {{{"samples", batch.names},
                                {"key", batch.key.bits()},
                                {"loss_scale", loss_scale},
                                {"threads", threads},
                                {"diagnosis", diagnosis.to_json()}},
                               {batch.fields.begin(), batch.fields.end()}};
  write_checkpoint(checkpoint, incident / kReplayFolder);
}

Replay Replay::read(const fs::path& incident) {
  const fs::path folder = (fs::is_regular_file(incident) ? incident.parent_path() : incident);
  if (!fs::is_directory(folder / kReplayFolder)) {
    throw InputError(
        "{}: not an incident that can be replayed\n"
        "That is a folder in WORK_DIR/incidents with a '{}' folder in it.",
        incident.string(), kReplayFolder);
  }
  const Checkpoint checkpoint = read_checkpoint(folder / kReplayFolder);
  const State& model = checkpoint.part(Checkpoint::kModel);
  const State& saved = checkpoint.part("batch");
  Batch batch{.names = saved.values.at("samples"),
              .key = RandomKey::from_bits(saved.values.at("key"))};
  for (const auto& [name, field] : saved.tensors) batch.fields[name] = field;
  return {checkpoint.config,
          DataInfo::from_json(model.values),
          model.tensors,
          std::move(batch),
          checkpoint.step,
          saved.values.at("loss_scale"),
          saved.values.at("threads"),
          Diagnosis::from_json(saved.values.at("diagnosis"))};
}

std::string investigate(Incident incident, Model& model, ProcessGroup& group,
                        const fs::path& folder) {
  const Suspect culprit = find_culprit(incident, model, group);
  std::string written;
  if (culprit.rank == group.rank()) {
    try {
      written = write_report(incident, culprit, folder);
    } catch (const std::exception& exception) {
      written = fmt::format("The incident could not be written: {}", as_error(exception).what());
    }
  }
  return fmt::format("{}\nSamples, on rank {}: {}\n{}", culprit.diagnosis.text(), culprit.rank,
                     abridged(culprit.samples, 4),
                     group.gather(written)[culprit.rank].get<std::string>());
}

}  // namespace keel
