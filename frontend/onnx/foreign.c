/* Says what a file is, when it is not the ONNX model that it was taken for. */
#include <string.h>

#include "base/checked.h"
#include "frontend/onnx/model.h"

#define MAGIC(text) text, sizeof(text) - 1

static const char export_hint[] = "export the network to ONNX, for example with torch.onnx.export";
static const char unpack_hint[] = "unpack it, and give the .onnx file";
static const char download_hint[] = "a download may have fetched a web page; get the raw file instead";
static const char model_hint[] = "give the path of a binary .onnx file";

static const struct signature {
    size_t offset;
    const char *magic;
    size_t magic_size;
    const char *what, *hint;
} signatures[] = {
    {0, MAGIC("version https://git-lfs"), "a Git LFS pointer", "run 'git lfs pull' to fetch the real file"},
    {0, MAGIC("/annex/objects/"), "a git-annex pointer", "run 'git annex get' to fetch the real file"},
    {4, MAGIC("TFL3"), "a TensorFlow Lite model", "give it to npuc compile as it is"},
    {4, MAGIC("ORTM"), "an ONNX Runtime .ort model", "give the .onnx file that it was made from"},
    {0, MAGIC("PK\x03\x04"), "a zip archive, such as a PyTorch checkpoint",
     "unpack it, or export the network to ONNX with torch.onnx.export"},
    {0, MAGIC("\x80\x02"), "a Python pickle, such as a PyTorch checkpoint", export_hint},
    {0, MAGIC("\x80\x04"), "a Python pickle, such as a PyTorch checkpoint", export_hint},
    {0, MAGIC("\x89HDF"), "an HDF5 file, such as a Keras model",
     "convert it to ONNX, for example with tf2onnx"},
    {0, MAGIC("GGUF"), "a GGUF model", export_hint},
    {7, MAGIC("\0{\""), "a safetensors file, which holds only weights", export_hint},
    {0, MAGIC("\x1F\x8B"), "a gzip archive", unpack_hint},
    {257, MAGIC("ustar"), "a tar archive", unpack_hint},
    {0, MAGIC("\x93NUMPY"), "a NumPy array", model_hint},
    {0, MAGIC("\x89PNG"), "a PNG image", model_hint},
    {0, MAGIC("\xFF\xD8\xFF"), "a JPEG image", model_hint},
    {0, MAGIC("\177ELF"), "a program or library", model_hint},
};

/* These may follow white space, and are in either case. */
static const struct signature text_signatures[] = {
    {0, MAGIC("<!doctype html"), "an HTML page", download_hint},
    {0, MAGIC("<html"), "an HTML page", download_hint},
    {0, MAGIC("<?xml"), "an XML document", model_hint},
    {0, MAGIC("{"), "JSON text", model_hint},
    {0, MAGIC("ir_version"), "ONNX in its text form", "load it with the onnx package, and save it as .onnx"},
    {0, MAGIC(""), "a text file", model_hint},
};

static bool is_text(npuc_bytes contents)
{
    for (size_t i = 0; i < contents.size && i < 512; i++)
        if (contents.data[i] < ' ' && (contents.data[i] < '\t' || contents.data[i] > '\r'))
            return false;
    return true;
}

static bool starts_with_ignoring_case(npuc_bytes text, const struct signature *signature)
{
    size_t at = 0;
    while (at < text.size && text.data[at] <= ' ')
        at++;
    for (const char *wanted = signature->magic; *wanted != '\0'; wanted++, at++)
        if (at == text.size || (text.data[at] | 0x20) != (*wanted | 0x20))
            return false;
    return true;
}

static const struct signature *recognise(npuc_bytes contents)
{
    for (const struct signature *each = signatures; each < signatures + NPUC_COUNT(signatures); each++)
        if (npuc_range_fits(each->offset, each->magic_size, contents.size) &&
            memcmp(contents.data + each->offset, each->magic, each->magic_size) == 0)
            return each;
    for (size_t i = 0; i < NPUC_COUNT(text_signatures) && is_text(contents); i++)
        if (starts_with_ignoring_case(contents, &text_signatures[i]))
            return &text_signatures[i];
    return NULL;
}

void npuc_onnx_identify_foreign(npuc_bytes contents, npuc_error *err)
{
    const struct signature *found = recognise(contents);
    if (found == NULL)
        return;
    npuc_error_set(err, NPUC_BAD_MODEL, "not an ONNX model: it looks like %s", found->what);
    npuc_error_hint(err, "%s", found->hint);
}
