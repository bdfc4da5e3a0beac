/* ir/text_syntax.h: what the printer and the parser of the text form must agree on. Private to ir/.
 * Numbers are read and written in the calling thread's locale, which both set to "C" while they work. */
#ifndef NPUC_IR_TEXT_SYNTAX_H
#define NPUC_IR_TEXT_SYNTAX_H

#include "base/name_table.h"
#include "ir/graph.h"

/* What stands for an operator: "conv", "add", "reduce_max". */
typedef struct npuc_keyword {
    char text[32];
} npuc_keyword;

npuc_keyword npuc_text_keyword(npuc_op op, const npuc_attrs *attrs);

/* The attribute that the keyword gives, or NULL. */
const npuc_attr_info *npuc_text_function_attr(npuc_op op);

/* What a node's attributes are when its text leaves them out, given its function, operands and type. */
npuc_attrs npuc_text_default_attrs(const npuc_node *node);

size_t npuc_attr_size(npuc_attr_kind kind);

/* Whether a name can do without quotes. Digits alone cannot, because they number the unnamed nodes. */
bool npuc_text_is_name_char(char c);
bool npuc_text_is_bare_name(const char *name);

/* Reads one element, which must be all of `text` and within the type's range. */
bool npuc_text_read_element(const char *text, npuc_dtype dtype, void *out_element);

#endif
