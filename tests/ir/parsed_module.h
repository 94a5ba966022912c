#pragma once

#include <stdexcept>
#include <string>

#include "ir/ops.h"
#include "mlir/Parser/Parser.h"

namespace abele::ir {

/// A verified module with a context of its own.
class ParsedModule {
 public:
  explicit ParsedModule(const std::string& text) {
    context_.loadDialect<AbeleDialect>();
    module_ = mlir::parseSourceString<mlir::ModuleOp>(text, &context_);
    if (!module_) throw std::invalid_argument("cannot parse:\n" + text);
  }

  mlir::ModuleOp operator*() const { return *module_; }
  GraphOp graph(llvm::StringRef name) const { return module_.get().lookupSymbol<GraphOp>(name); }

 private:
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module_;
};

}  // namespace abele::ir
