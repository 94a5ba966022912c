// Only the outermost scope of a Session downloads the variables and detaches.

#include <abele/abele.h>

#include "check.h"

namespace ops = abele::ops;
using abele::Tensor;

int main() {
  const abele::Ir ir;
  const auto building = ir.main_graph().enter();
  const Tensor a = abele::variable(3, {.name = "a"});
  const Tensor b = abele::constant(1, {.name = "b"});
  const auto total = abele::d2h_stream({}, abele::int32, "total");
  ops::host_store(total, a + b);

  const abele::Session session(ir);
  {
    const auto outer = session.enter();
    {
      const auto inner = session.enter();
      guide::check("attached in the inner scope", session.is_attached());
    }
    guide::check("attached in the outer scope", session.is_attached());
  }
  guide::check("detached afterwards", !session.is_attached());
  guide::check("one upload", session.stats().uploads == 1);
  guide::check("one download", session.stats().downloads == 1);
}
