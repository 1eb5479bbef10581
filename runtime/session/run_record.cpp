#include "runtime/session/run_record.h"

namespace keel {

State RunRecord::save() const {
  return {{{"seed", seed},
           {"micro_batch_size", batch.micro_batch_size},
           {"micro_batches", batch.micro_batches},
           {"data_fingerprint", data.samples},
           {"annotation_fingerprint", data.annotations},
           {"file_fingerprint", data.files},
           {"world_size", world_size},
           {"threads", threads},
           {"compute", compute},
           {"validation_due", validation_due},
           {"links", links},
           {"imported", imported}}};
}

RunRecord RunRecord::read(const Checkpoint& checkpoint) {
  const Json& values = checkpoint.part(kPart).values;
  return {.seed = values.at("seed"),
          .batch = {values.at("micro_batch_size"), values.at("micro_batches")},
          .data = {values.at("data_fingerprint"), values.value("annotation_fingerprint", ""),
                   values.value("file_fingerprint", "")},
          .world_size = values.at("world_size"),
          .threads = values.at("threads"),
          .compute = values.at("compute"),
          .validation_due = values.at("validation_due"),
          .links = values.at("links"),
          .imported = values.value("imported", "")};
}

}  // namespace keel
