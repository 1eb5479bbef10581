#include "deploy/onnx.h"

#include <algorithm>
#include <limits>

#include <onnx/checker.h>
#include <onnx/defs/attr_proto_util.h>
#include <onnxruntime_cxx_api.h>

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include "keel/version.h"
#include "runtime/core/text.h"

namespace keel::deploy {
namespace {

// The version of the file format that came with the opset.
constexpr int kFormatVersion = 8;

struct TypeNumber {
  c10::ScalarType aten;
  int onnx;
};
constexpr std::array<TypeNumber, 5> kTypes{{{at::kFloat, onnx::TensorProto::FLOAT},
                                            {at::kByte, onnx::TensorProto::UINT8},
                                            {at::kInt, onnx::TensorProto::INT32},
                                            {at::kLong, onnx::TensorProto::INT64},
                                            {at::kBool, onnx::TensorProto::BOOL}}};

int onnx_type(c10::ScalarType dtype) {
  const auto* found = std::ranges::find(kTypes, dtype, &TypeNumber::aten);
  if (found == kTypes.end()) throw Untraceable(fmt::format("it computes in {}", toString(dtype)));
  return found->onnx;
}

void write_port(const Graph::Port& port, onnx::ValueInfoProto& info) {
  info.set_name(port.name);
  onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx_type(port.dtype));
  for (const auto& size : port.shape) {
    auto& dimension = *type.mutable_shape()->add_dim();
    if (const auto* name = std::get_if<std::string>(&size)) {
      dimension.set_dim_param(*name);
    } else {
      dimension.set_dim_value(std::get<std::int64_t>(size));
    }
  }
}

void write_node(const Graph::Node& node, onnx::NodeProto& proto) {
  proto.set_op_type(node.type);
  proto.set_name(node.outputs.front());
  proto.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
  proto.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
  for (const auto& [name, attribute] : node.attributes) {
    const auto make = [&]<class T>(const T& value) {
      if constexpr (std::is_same_v<T, c10::ScalarType>) {
        return onnx::MakeAttribute(name, std::int64_t{onnx_type(value)});
      } else if constexpr (std::is_same_v<T, double>) {
        return onnx::MakeAttribute(name, static_cast<float>(value));
      } else {
        return onnx::MakeAttribute(name, value);
      }
    };
    *proto.add_attribute() = std::visit(make, attribute);
  }
}

Fields run_session(Ort::Session& session, const Fields& inputs) {
  const Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::IoBinding binding(session);
  std::vector<at::Tensor> kept;
  for (const auto& [name, given] : inputs) {
    const at::Tensor& input = kept.emplace_back(given.contiguous());
    const auto type = static_cast<ONNXTensorElementDataType>(onnx_type(input.scalar_type()));
    binding.BindInput(name.c_str(),
                      Ort::Value::CreateTensor(memory, input.data_ptr(), input.nbytes(),
                                               input.sizes().data(), input.dim(), type));
  }
  const std::vector<std::string> names = session.GetOutputNames();
  for (const std::string& name : names) binding.BindOutput(name.c_str(), memory);
  session.Run(Ort::RunOptions(), binding);
  Fields outputs;
  for (std::size_t i = 0; Ort::Value& value : binding.GetOutputValues()) {
    const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
    const auto* type = std::ranges::find(kTypes, int{info.GetElementType()}, &TypeNumber::onnx);
    outputs[names[i++]] =
        at::from_blob(value.GetTensorMutableRawData(), info.GetShape(), type->aten).clone();
  }
  return outputs;
}

auto in_onnx_runtime(const auto& action) {
  try {
    return action();
  } catch (const Ort::Exception& error) {
    throw Untraceable(fmt::format("ONNX Runtime fails on the file: {}", error.what()));
  }
}

}  // namespace

std::string onnx_file_of(const Graph& graph, const Named<std::string>& metadata) {
  onnx::ModelProto model;
  model.set_ir_version(kFormatVersion);
  model.set_producer_name("Keel");
  model.set_producer_version(KEEL_VERSION);
  model.add_opset_import()->set_version(kOpset);
  for (const auto& [key, value] : metadata) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  onnx::GraphProto& proto = *model.mutable_graph();
  proto.set_name("model");
  for (const Graph::Port& port : graph.inputs()) write_port(port, *proto.add_input());
  for (const Graph::Port& port : graph.outputs()) write_port(port, *proto.add_output());
  for (const Graph::Node& node : graph.nodes()) write_node(node, *proto.add_node());
  for (const auto& [name, tensor] : graph.constants()) {
    onnx::TensorProto& stored = *proto.add_initializer();
    stored.set_name(name);
    stored.set_data_type(onnx_type(tensor.scalar_type()));
    stored.mutable_dims()->Add(tensor.sizes().begin(), tensor.sizes().end());
    stored.set_raw_data(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
  }
  if (const std::size_t size = model.ByteSizeLong(); size > std::numeric_limits<int>::max()) {
    throw InputError("the model takes {}, and an ONNX file holds 2 GiB", format_bytes(size));
  }
  onnx::checker::check_model(model);
  return model.SerializeAsString();
}

Function open_onnx_file(const std::string& bytes) {
  static const Ort::Env environment = [] {
    Ort::Env made(ORT_LOGGING_LEVEL_FATAL);
    made.DisableTelemetryEvents();
    return made;
  }();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(at::get_num_threads());
  const auto session = in_onnx_runtime([&] {
    return std::make_shared<Ort::Session>(environment, bytes.data(), bytes.size(), options);
  });
  return [session](const Fields& inputs) {
    return in_onnx_runtime([&] { return run_session(*session, inputs); });
  };
}

}  // namespace keel::deploy
