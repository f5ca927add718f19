// rocIsaPass: one walk expands macros and composites, and notes what the later steps need.
#include <fmt/core.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <map>

#include "rocisa/package.hpp"
#include "rocisa/passes.hpp"

namespace wavesmith::rocisa {
namespace {

constexpr std::string_view kFunctionName = "ActFunc_VW";
constexpr size_t kMaxExpandedItems = 10'000'000;

Class option_class, result_class;

struct Options : Value {
  static constexpr const Class& kClass = option_class;
  static constexpr auto kName = nb::detail::const_name("rocIsaPassOption");
  PyObject *insert_delays, *merge_functions, *drop_moves, *count_cycles;
};

class Rewriter {
 public:
  Rewriter(Module& body, KnownValues* values) : body_(body), values_(values) {}

  void run() {
    visit_children(body_, 0, false);
    // An assembler wants a macro defined before its use, and rocisa does not.
    const bool has_late_macro = std::any_of(kept_text_.begin(), kept_text_.end(),
                                            [&](const nb::object& name) { return macros_.contains(view(name.ptr())); });
    if (has_late_macro) {
      values_ = nullptr;
      kept_text_.clear();
      functions.clear();
      definitions_.clear();
      visit_children(body_, 0, false);
    }
    drop_definitions();
    drop_moves();
  }

  std::vector<Placed> functions;

 private:
  void visit_children(Branch& branch, unsigned depth, bool is_protected) {
    check_depth(depth);
    is_protected = is_protected || (branch.extra != nullptr && branch.rare(rare_names().no_opt) != nullptr);
    Edits edits;
    for (size_t i = 0; i < branch.size; ++i) {
      Item* item = branch.at(i);
      if ((item->nature() & kIsModule) != 0) {
        auto& module = *static_cast<Module*>(item);
        if (module.size == 0) continue;
        if (view(module.name).starts_with(kFunctionName)) functions.push_back({borrow(&branch), borrow(item)});
        visit_children(module, depth + 1, is_protected);
      } else if (Items items; visit(branch, item, depth, is_protected, items)) {
        items.size() == 1 ? branch.replace(i, as<Item>(items[0])) : edits.replace(i, std::move(items));
      }
    }
    edits.apply(branch);
  }

  // Whether the item is replaced; if so, `items` gets what takes its place.
  bool visit(Branch& parent, Item* item, unsigned depth, bool is_protected, Items& items) {
    Statement* statement = as_statement(item);
    if (statement == nullptr) return note(parent, item, depth), false;
    const Style style = statement->style();
    std::optional<Items> parts;
    if (style == Style::Composite || style == Style::Wait) parts = parts_of(*statement, target_);
    if (style == Style::Macro) parts = expand(*static_cast<MacroCall*>(statement));
    if (!parts) {
      if (values_ != nullptr && values_->repeats(*statement, is_protected))
        moves_.push_back({borrow(&parent), borrow(item)});
      return false;
    }
    check_depth(depth);
    for (nb::object& part : *parts) {
      if (!visit(parent, as<Item>(part), depth + 1, is_protected, items)) items.push_back(std::move(part));
    }
    return true;
  }

  std::optional<Items> expand(MacroCall& call) {
    const auto macro = macros_.find(view(call.name));
    std::optional<Items> items;
    if (macro != macros_.end() && !in_definition_) items = expand_macro(*as<Macro>(macro->second), call);
    if (!items) kept_text_.push_back(nb::borrow(call.name));
    expanded_ += items ? items->size() + 1 : 0;
    if (expanded_ > kMaxExpandedItems)
      throw std::runtime_error(fmt::format("macros expand to more than {} items", kMaxExpandedItems));
    return items;
  }

  void note(Branch& parent, Item* item, unsigned depth) {
    const Class& type = class_of(item);
    if (type.is_a(text_class)) {
      PyObject* text = static_cast<TextBlock*>(item)->text;
      if (is_comment(view(text))) return;
      kept_text_.push_back(nb::borrow(text));
    } else if (type.is_a(macro_class)) {
      return define(parent, *static_cast<Macro*>(item), depth);
    }
    if (values_ == nullptr || type.is_a(dummy_class)) return;
    type.is_a(value_set_class) ? values_->define(*static_cast<ValueSet*>(item)) : values_->forget_all();
  }

  void define(Branch& parent, Macro& macro, unsigned depth) {
    macros_.insert_or_assign(std::string(view(macro.name)), borrow(&macro));
    definitions_.push_back({borrow(&parent), borrow(&macro)});
    // What its body mentions matters only if the definition stays.
    KnownValues* const values = std::exchange(values_, nullptr);
    Items outside = std::exchange(kept_text_, {});
    const bool was_inside = std::exchange(in_definition_, true);
    visit_children(macro, depth + 1, false);
    mentioned_by_[&macro] = std::exchange(kept_text_, std::move(outside));
    in_definition_ = was_inside;
    values_ = values;
  }

  // A definition stays while a text block, a call that was not expanded, or another such definition names it.
  void drop_definitions() {
    for (size_t i = 0; i < kept_text_.size() && !definitions_.empty(); ++i) {
      std::erase_if(definitions_, [&, text = kept_text_[i]](const Placed& placed) {
        auto* macro = as<Macro>(placed.item);
        if (!view(text.ptr()).contains(view(macro->name))) return false;
        kept_text_.insert(kept_text_.end(), mentioned_by_[macro].begin(), mentioned_by_[macro].end());
        return true;
      });
    }
    for (const auto& [parent, macro] : definitions_) {
      if (const int64_t index = as<Branch>(parent)->index_of(macro); index >= 0) as<Branch>(parent)->remove(index);
    }
  }

  // A move that stands at two places in the tree goes only if it is redundant at both.
  void drop_moves() {
    if (moves_.empty()) return;
    std::unordered_map<Item*, int64_t> needed;
    std::map<Branch*, nb::object> parents;
    for (const auto& [parent, move] : moves_) {
      --needed[as<Item>(move)];
      parents[as<Branch>(parent)] = parent;
    }
    const PyTypeObject* move_type = Py_TYPE(moves_[0].item.ptr());
    each_leaf(&body_, [&](Item* leaf) {
      if (leaf->head.ob_type == move_type && needed.contains(leaf)) ++needed[leaf];
    });
    for (const auto& [parent, held] : parents) {
      Edits edits;
      for (size_t i = 0; i < parent->size; ++i) {
        const auto found = needed.find(parent->at(i));
        if (found == needed.end() || found->second != 0) continue;
        const std::string_view comment = view(static_cast<Statement*>(found->first)->comment);
        edits.replace(i, comment.empty() ? Items{}
                                         : Items{comment_block(CommentStyle::Aligned,
                                                               fmt::format("{} (dup assign opt.)", comment))});
      }
      edits.apply(*parent);
    }
  }

  Module& body_;
  KnownValues* values_;
  const Target target_ = current_target();
  std::map<std::string, nb::object, std::less<>> macros_;
  std::map<const Macro*, Items> mentioned_by_;
  std::vector<Placed> definitions_;
  std::vector<Placed> moves_;
  Items kept_text_;
  size_t expanded_ = 0;
  bool in_definition_ = false;
};

nb::object run_passes(KernelBody& kernel, const Options& options) {
  const nb::object held = borrow(kernel.module());
  Module& body = *as<Module>(held);
  KnownValues values(number(kernel.vgprs), number(kernel.sgprs));
  Rewriter rewriter(body, flag(options.drop_moves) ? &values : nullptr);
  rewriter.run();
  if (flag(options.merge_functions)) merge_functions(body, rewriter.functions);
  const ChipFacts& facts = facts_of(current_target().chip);
  if (flag(options.insert_delays) && spelling_of(instruction_class("SDelayAlu"), facts).exists)
    insert_delays(body, facts);
  return result_class.handle()(flag(options.count_cycles) ? loop_cycles(body) : -1,
                               values.vgprs_used() != 0 ? values.vgprs_used() : number(kernel.vgprs));
}

}  // namespace

void Edits::apply(Branch& branch) {
  if (edits_.empty()) return;
  nb::list children;
  auto edit = edits_.begin();
  for (size_t i = 0; i < branch.size; ++i) {
    if (edit == edits_.end() || edit->first != i) {
      children.append(nb::handle(&branch.at(i)->head));
    } else {
      for (const nb::object& item : (edit++)->second) children.append(item);
    }
  }
  // The children that stay were checked for cycles when they were added, and the new ones are leaves.
  const bool was_added = std::exchange(branch.was_added, false);
  branch.set_children(children);
  branch.was_added = was_added;
}

void bind_passes() {
  using namespace nb::literals;
  option_class.define({.name = "asmpass.rocIsaPassOption",
                       .parameters = "insertDelayAlu: bool = False, removeDupFunc: bool = True, "
                                     "removeDupAssign: bool = True, getCycles: bool = True, numWaves: int = 0",
                       .doc = "Which steps rocIsaPass takes."});
  result_class.define(
      {.name = "asmpass.rocIsaPassResult",
       .parameters = "cycles: int = -1, maxVgpr: int = -1",
       .doc = "The main loop's quad-cycles as rocisa counts them, and one more than the highest VGPR."});
  submodule("asmpass")
      .def("rocIsaPass", run_passes, "kernel"_a, "option"_a,
           "Expands macros and composites in place, and takes the steps that the options ask for.")
      .def(
          "getActFuncModuleName",
          [](int width, int sgpr, int vgpr, int temporary) {
            return fmt::format("{}{}_Sgpr{}_Tmp{}_{}", kFunctionName, width, sgpr, vgpr, temporary);
          },
          "gwvw"_a, "sgpr"_a, "tmpVgpr"_a, "tmpSgpr"_a)
      .def("getActFuncBranchModuleName", [] { return "InsertActFuncCallAddrCalc"; });
}

}  // namespace wavesmith::rocisa
