/* targets/xml.h: reads an XML file safely, and its attributes strictly. Messages start with "<path>:<line>".
 */
#ifndef NPUC_TARGETS_XML_H
#define NPUC_TARGETS_XML_H

#include <libxml/tree.h>

#include "base/arena.h"
#include "base/buffer.h"

/* Nothing outside `text` is ever read, and a DOCTYPE is refused. The caller frees the document. */
NPUC_MUST_USE npuc_status npuc_xml_parse(const char *path, npuc_bytes text, xmlDoc **out_document,
                                         npuc_error *err);

/* Puts "<path>:<line>: <element>" before the error's message. */
npuc_status npuc_xml_blame(const char *path, const xmlNode *element, npuc_error *err);

static inline const char *npuc_xml_name(const xmlNode *element)
{
    return (const char *)element->name;
}

/* The text of an element or an attribute, with each run of white space made one space, and none at the ends.
 * NULL when memory runs out. */
const char *npuc_xml_text(npuc_arena *arena, const xmlNode *node);

/* The attribute of that name, or NULL. */
const xmlNode *npuc_xml_attribute(const xmlNode *element, const char *name);

/* Fails, suggesting the nearest, unless `name` is in the NULL-terminated list. `what` is "element" or so. */
NPUC_MUST_USE npuc_status npuc_xml_require_known(const char *what, const char *name, const char *const *known,
                                                 npuc_error *err);
NPUC_MUST_USE npuc_status npuc_xml_require_attributes(const xmlNode *element, const char *const *known,
                                                      npuc_error *err);

/* Appends text so that it stays text inside an element or a quoted attribute. */
void npuc_xml_escape(npuc_buffer *out, const char *text);

#endif
