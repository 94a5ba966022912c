#pragma once

#include <cstdint>
#include <string>

#include "ir/ops.h"
#include "runtime/format/executable.pb.h"

// The fields that many of an executable's commands have.
namespace abele::passes {

template <typename Number>
void assign(google::protobuf::RepeatedField<Number>* field, llvm::ArrayRef<Number> numbers) {
  field->Add(numbers.begin(), numbers.end());
}

uint32_t dtype_number(mlir::Value value);
std::string location_of(mlir::Operation* op);
void write_type(mlir::Type type, format::TensorType& out);
void write_buffer(mlir::Value value, format::Buffer& out);
/// The operands of `op`, then its results.
void write_buffers(mlir::Operation* op, google::protobuf::RepeatedPtrField<format::Buffer>& out);

/// What profiles and explanations say of a command.
format::Work& write_work(mlir::Operation* op, llvm::StringRef kind, const llvm::Twine& name,
                         format::Command& command);
void write_fused(ir::FusionOp fusion, format::Work& out);

}  // namespace abele::passes
