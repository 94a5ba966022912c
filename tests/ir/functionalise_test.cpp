// What functionalise.mlir cannot show: the form for one graph, editing, size, and values.

#include "ir/functionalise.h"

#include <array>
#include <random>

#include <gtest/gtest.h>

#include "ir/builder.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Verifier.h"
#include "tests/ir/memory.h"
#include "tests/ir/parsed_module.h"

namespace abele::ir {
namespace {

constexpr const char* kCallerAndCallee = R"(
  !t = tensor<2x2xf32>
  abele.graph @negate(%x: !t) -> !t {
    %0 = abele.neg %x : !t
    abele.assign %x = %0 : !t
    abele.return %0 : !t
  }
  abele.graph @caller(%x: !t, %y: !t) -> !t {
    %turned = abele.view %x transposed [1, 0] : !t -> !t
    %0 = abele.call @negate(%turned) by_reference [0] : (!t) -> !t
    abele.assign %0 = %y : !t
    abele.return %0 : !t
  })";

CallOp first_call(GraphOp graph) { return *graph.getOps<CallOp>().begin(); }

TEST(Functionalise, SaysWhereEachValueCanBeHad) {
  ParsedModule module(kCallerAndCallee);
  mlir::SymbolTable symbols(*module);
  WriteAnalysis writes(symbols);
  GraphOp caller = module.graph("caller");
  CallOp built = first_call(caller);

  FunctionalGraph functional = functionalise(caller, writes);
  auto origin = [&](mlir::Value value) {
    auto [storage, after] = functional.origins.at(value);
    return std::pair(storage, after);
  };
  using Expected = std::pair<mlir::Value, mlir::Operation*>;
  CallOp call = first_call(*functional.graph);
  EXPECT_TRUE(origin(functional.graph->getArgument(0)) == Expected(caller.getArgument(0), nullptr));
  EXPECT_TRUE(origin(call.getResult(0)) == Expected(built.getResult(0), built));
  EXPECT_TRUE(origin(call.getResult(1)) == Expected(built.getOperand(0), built));
  EXPECT_TRUE(call.getPure());
  EXPECT_EQ(functional.graph->getNumResults(), 2);
  EXPECT_TRUE(succeeded(mlir::verify(*module)));
}

TEST(WriteAnalysis, FollowsViewsAndSurvivesAGrownCall) {
  ParsedModule module(kCallerAndCallee);
  mlir::SymbolTable symbols(*module);
  WriteAnalysis writes(symbols);
  GraphOp caller = module.graph("caller");
  EXPECT_TRUE(writes.is_written(caller.getArgument(0)));
  EXPECT_FALSE(writes.is_written(caller.getArgument(1)));
  EXPECT_EQ(writes.written_inputs(caller), llvm::SmallVector<unsigned>{0});

  GraphOp callee = module.graph("negate");
  callee.appendOutput(callee.getArgument(0));
  CallOp grown = grow_call(first_call(caller), callee);
  EXPECT_TRUE(writes.is_written(grown.getResult(0)));
  EXPECT_FALSE(writes.is_written(grown.getResult(1)));
  EXPECT_TRUE(succeeded(mlir::verify(*module)));
}

TEST(Functionalise, WritesAlongAChainOfViewsAddLinearlyManyOps) {
  constexpr int kLinks = 20000;
  ParsedModule module("module {}");
  Builder b((*module).getLoc(), (*module).getBodyRegion());
  auto graph = GraphOp::create(b, "chain");
  mlir::Value tensor = graph.appendInput(TensorType::get({2, 2}, b.getF32Type()), b.getLoc());
  b.setInsertionPoint(graph.getReturn());
  for (int link = 0; link < kLinks; ++link) {
    tensor = b.make<ViewOp>(tensor.getType(), tensor, b.getDenseI64ArrayAttr({1, 0}));
    AssignOp::create(b, tensor, -b.term(tensor));
  }

  mlir::SymbolTable symbols(*module);
  WriteAnalysis writes(symbols);
  // A transpose and a negation on the way down, a transpose on the way up, and the return.
  EXPECT_EQ(functionalise(graph, writes).graph->getBlock().getOperations().size(), 3 * kLinks + 1);
}

/// Fills a module with graphs that alias and overwrite tensors of 12 integers at random.
class RandomProgram {
 public:
  RandomProgram(mlir::ModuleOp module, unsigned seed)
      : random_(seed),
        b_(module.getLoc(), module.getBodyRegion()),
        type_(TensorType::get({12}, b_.getI32Type())) {
    VariableOp::create(b_, "x", type_);
    for (const char* name : {"inner", "outer"}) {
      GraphOp graph = add_graph(name);
      for (int i = 0; i < kInputs; ++i) tensors_.push_back(graph.appendInput(type_, b_.getLoc()));
      add_ops();
      graph.appendOutput(any());
      graph.appendOutput(any());
      callee_ = graph;
      b_.setInsertionPointAfter(graph);
    }
    add_graph("main").setProgram("main");
    Term x = b_.make<VariableRefOp>(type_, "x");
    tensors_ = {x};
    add_ops();
    Term digest = x;
    for (mlir::Value tensor : tensors_) digest = digest * 31 + b_.term(tensor);
    AssignOp::create(b_, x, digest);
  }

 private:
  static constexpr int kInputs = 3;

  int64_t below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  Term any() { return b_.term(tensors_[below(std::ssize(tensors_))]); }

  GraphOp add_graph(const char* name) {
    auto graph = GraphOp::create(b_, name);
    b_.setInsertionPoint(graph.getReturn());
    tensors_.clear();
    return graph;
  }

  void add_ops() {
    for (int i = 0; i < 10; ++i) {
      Term tensor = any();
      switch (below(callee_ ? 4 : 3)) {
        case 0: tensors_.push_back(tensor * 3 + any()); break;
        case 1: tensors_.push_back(shuffled_view(tensor)); break;
        case 2: AssignOp::create(b_, tensor, any() + 1); break;
        default: llvm::append_range(tensors_, add_call()->getResults());
      }
    }
  }

  mlir::Value shuffled_view(mlir::Value tensor) {
    tensor = b_.make<ViewOp>(type_.clone({2, 3, 2}), tensor, nullptr);
    tensor = b_.make<ViewOp>(type_.clone({3, 2, 2}), tensor, b_.getDenseI64ArrayAttr({1, 2, 0}));
    return b_.make<ViewOp>(type_, tensor, nullptr);
  }

  mlir::Operation* add_call() {
    llvm::SmallVector<mlir::Value> inputs{any(), any(), any()};
    llvm::SmallVector<int64_t> by_reference{0, 1, 2};
    std::ranges::shuffle(by_reference, random_);
    by_reference.truncate(below(kInputs + 1));
    llvm::ArrayRef<mlir::Type> outputs = callee_.getResultTypes();
    if (below(2) == 0) return CallOp::create(b_, outputs, callee_.getName(), inputs, by_reference);
    llvm::SmallVector<int64_t> carried{below(2), below(2)};
    carried.truncate(below(3));
    return RepeatOp::create(b_, outputs.take_front(carried.size()), callee_.getName(), below(4),
                            inputs, carried, by_reference);
  }

  std::mt19937 random_;
  Builder b_;
  TensorType type_;
  GraphOp callee_;
  llvm::SmallVector<mlir::Value> tensors_;
};

/// Rewrites the ops of functional form that the interpreter does not know.
void unroll_and_assign(mlir::ModuleOp module) {
  module.walk([](LoopOp loop) {
    mlir::OpBuilder b(loop);
    llvm::SmallVector<mlir::Value> state(loop.getInitial());
    for (uint64_t trip = 0; trip < loop.getCount(); ++trip) {
      mlir::IRMapping values;
      values.map(loop.getBody()->getArguments(), state);
      for (mlir::Operation& op : loop.getBody()->without_terminator()) b.clone(op, values);
      state = llvm::map_to_vector(loop.getYield().getValues(),
                                  [&](mlir::Value value) { return values.lookupOrDefault(value); });
    }
    loop.replaceAllUsesWith(state);
    loop.erase();
  });
  module.walk([](WriteOp write) {
    Builder b(write.getLoc(), write);
    mlir::Value value = write.getValue();
    AssignOp::create(b, b.make<VariableRefOp>(value.getType(), write.getVariable()), value);
    write.erase();
  });
}

std::array<int32_t, 12> interpret(mlir::ModuleOp module) {
  std::array<int32_t, 12> x{2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37};
  Memory memory(std::as_writable_bytes(std::span(x)), /*trips=*/10000);
  EXPECT_EQ(Interpreter(module).run("main", memory), absl::OkStatus());
  return x;
}

TEST(Functionalise, KeepsTheMeaningOfRandomPrograms) {
  ParsedModule empty("module {}");
  for (unsigned seed = 0; seed < 300; ++seed) {
    mlir::OwningOpRef<mlir::ModuleOp> module = (*empty).clone();
    RandomProgram program(*module, seed);
    ASSERT_TRUE(succeeded(mlir::verify(*module)));
    auto expected = interpret(*module);
    functionalise(*module);
    ASSERT_TRUE(succeeded(mlir::verify(*module)));
    unroll_and_assign(*module);
    ASSERT_EQ(interpret(*module), expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace abele::ir
