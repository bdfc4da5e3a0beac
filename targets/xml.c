#include "targets/xml.h"

#include <libxml/parser.h>
#include <pthread.h>
#include <string.h>

#include "base/text.h"

enum {
    MAX_FILE_BYTES = 1 << 20
};

typedef struct first_fault {
    const char *path;
    npuc_error *err;
    bool seen;
} first_fault;

/* libxml2 reads on after a fault and keeps only the last, but the first is the one to fix. */
#if LIBXML_VERSION >= 21200
static void note_fault(void *user, const xmlError *fault)
#else
static void note_fault(void *user, xmlError *fault)
#endif
{
    first_fault *first = ((xmlParserCtxt *)user)->_private;
    if (first->seen || fault->level < XML_ERR_ERROR)
        return;
    first->seen = true;
    const char *message = fault->message == NULL ? "" : fault->message;
    npuc_error_set(first->err, NPUC_BAD_TARGET, "%s:%d: not well-formed XML: %.*s", first->path, fault->line,
                   (int)strcspn(message, "\n"), message);
}

/* XML allows nothing before its declaration, but a pasted text often starts with an empty line. */
static npuc_bytes skip_blank_start(npuc_bytes text)
{
    size_t start = 0;
    while (start < text.size && text.data[start] != '\0' && strchr(" \t\r\n", text.data[start]) != NULL)
        start++;
    bool declared = text.size - start >= 5 && memcmp(text.data + start, "<?xml", 5) == 0;
    return declared ? (npuc_bytes){text.data + start, text.size - start} : text;
}

npuc_status npuc_xml_parse(const char *path, npuc_bytes text, xmlDoc **out_document, npuc_error *err)
{
    if (text.size == 0 || text.size > MAX_FILE_BYTES)
        return npuc_fail(err, NPUC_BAD_TARGET, "%s: is %s, so it is not a target description", path,
                         text.size == 0 ? "empty" : "larger than 1 MiB");
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
    xmlParserCtxt *parser = xmlNewParserCtxt();
    if (parser == NULL)
        return npuc_out_of_memory(err);

    first_fault first = {path, err, false};
    parser->_private = &first;
    parser->sax->serror = note_fault;
    text = skip_blank_start(text);
    xmlDoc *document = xmlCtxtReadMemory(parser, (const char *)text.data, (int)text.size, NULL, NULL,
                                         XML_PARSE_NONET | XML_PARSE_NOWARNING | XML_PARSE_BIG_LINES);
    xmlFreeParserCtxt(parser);
    if (document == NULL)
        return first.seen ? NPUC_BAD_TARGET : npuc_fail(err, NPUC_BAD_TARGET, "%s: is not XML", path);
    if (document->intSubset != NULL) {
        xmlFreeDoc(document);
        return npuc_fail(err, NPUC_BAD_TARGET, "%s: has a DOCTYPE, which npuc does not read; remove it",
                         path);
    }
    *out_document = document;
    return NPUC_OK;
}

npuc_status npuc_xml_blame(const char *path, const xmlNode *element, npuc_error *err)
{
    err->status = NPUC_BAD_TARGET;
    return npuc_error_prefix(err, "%s:%ld: <%s>", path, xmlGetLineNo(element), npuc_xml_name(element));
}

const char *npuc_xml_text(npuc_arena *arena, const xmlNode *node)
{
    xmlChar *content = xmlNodeGetContent(node);
    char *text = content == NULL ? NULL : npuc_arena_strdup(arena, (const char *)content);
    xmlFree(content);
    if (text == NULL)
        return NULL;
    size_t length = 0;
    for (const char *at = text; *at != '\0'; at++) {
        if (strchr(" \t\r\n", *at) == NULL)
            text[length++] = *at;
        else if (length > 0 && text[length - 1] != ' ')
            text[length++] = ' ';
    }
    text[length > 0 && text[length - 1] == ' ' ? length - 1 : length] = '\0';
    return text;
}

const xmlNode *npuc_xml_attribute(const xmlNode *element, const char *name)
{
    return (const xmlNode *)xmlHasProp(element, (const xmlChar *)name);
}

npuc_status npuc_xml_require_known(const char *what, const char *name, const char *const *known,
                                   npuc_error *err)
{
    npuc_nearest nearest = {name};
    for (const char *const *at = known; *at != NULL; at++) {
        if (strcmp(*at, name) == 0)
            return NPUC_OK;
        npuc_nearest_offer(&nearest, *at);
    }
    npuc_buffer list = {0};
    for (const char *const *at = known; *at != NULL; at++)
        npuc_buffer_printf(&list, "%s%s", at == known ? "" : ", ", *at);
    npuc_error_set(err, NPUC_BAD_TARGET, "unknown %s '%s'", what, name);
    if (nearest.best != NULL)
        npuc_error_hint(err, "did you mean '%s'?", nearest.best);
    else if (list.size > 0)
        npuc_error_hint(err, "expected one of: %s", npuc_buffer_text(&list));
    npuc_buffer_release(&list);
    return NPUC_BAD_TARGET;
}

npuc_status npuc_xml_require_attributes(const xmlNode *element, const char *const *known, npuc_error *err)
{
    /* Attributes in a namespace, such as xsi:schemaLocation, are some editor's business. */
    for (const xmlAttr *attribute = element->properties; attribute != NULL; attribute = attribute->next)
        if (attribute->ns == NULL)
            NPUC_TRY(npuc_xml_require_known("attribute", (const char *)attribute->name, known, err));
    return NPUC_OK;
}

void npuc_xml_escape(npuc_buffer *out, const char *text)
{
    for (; *text != '\0'; text++) {
        if (strchr("<>&\"", *text) != NULL)
            npuc_buffer_printf(out, "&#%d;", *text);
        else
            npuc_buffer_append(out, text, 1);
    }
}
