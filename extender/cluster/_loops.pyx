"""The compiled twins of `node_names`. Making 500 strings, only to look them up, takes longer than looking them up."""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy

from sim._arrays cimport checked, ints, zeros

from sim.compiled import DEFINITIONS


cdef extern from *:
    void prefetch "__builtin_prefetch" (const void* address)

cnp.import_array()


cdef struct Text:
    const char* start
    Py_ssize_t length


cdef inline bint is_literal(const char* text, Py_ssize_t length) noexcept:
    """Whether it is ASCII, with neither a control character nor a backslash."""
    cdef unsigned char odd = 0
    cdef Py_ssize_t at
    for at in range(length):
        odd |= (<signed char>text[at] < c" ") | (text[at] == c"\\")
    return not odd


@cython.final
cdef class Names:
    """A sequence of strings that stay in the memory of their `source`."""

    cdef object source
    cdef Py_buffer view
    cdef Text* texts
    cdef Py_ssize_t count

    def __dealloc__(self):
        PyMem_Free(self.texts)
        PyBuffer_Release(&self.view)

    def __len__(self):
        return self.count

    def __iter__(self):
        return iter([self.texts[at].start[: self.texts[at].length].decode() for at in range(self.count)])

    def __getitem__(self, Py_ssize_t index):
        cdef Text text = self.texts[checked(index + self.count if index < 0 else index, self.count)]
        return text.start[: text.length].decode()

    cdef int make_room(self, Py_ssize_t count) except -1:
        cdef Text* texts = <Text*>PyMem_Realloc(self.texts, count * sizeof(Text))
        if not texts:
            raise MemoryError
        self.texts = texts
        return 0

    cdef int take_strings(self, strings) except -1:
        self.source = tuple(strings)
        self.make_room(len(self.source))
        for name in self.source:
            self.texts[self.count].start = PyUnicode_AsUTF8AndSize(name, &self.texts[self.count].length)
            self.count += 1
        return 0

    cdef bint take_json(self, array) except -1:
        """False unless it is as Go writes node names: `["a","b"]`, with no space between and no escape."""
        PyObject_GetBuffer(array, &self.view, PyBUF_SIMPLE)
        cdef const char* place = <const char*>self.view.buf
        cdef const char* last = place + self.view.len - 1
        cdef const char* closing
        cdef Py_ssize_t room = 0
        if self.view.len < 4 or place[0] != c"[" or last[0] != c"]" or not is_literal(place, self.view.len):
            return False
        # `place` is at the bracket or comma before a name, and the closing bracket lies beyond it.
        while place[1] == c'"':
            closing = <const char*>memchr(place + 2, c'"', last - (place + 2))
            if not closing:
                break
            if self.count == room:
                room = max(2 * room, 512)
                self.make_room(room)
            self.texts[self.count] = Text(place + 2, closing - (place + 2))
            self.count += 1
            place = closing + 1
            if place[0] != c",":
                return place == last
        return False


def names_in(array):
    cdef Names names = Names()
    return names if names.take_json(array) else DEFINITIONS["names_in"](array)


cdef struct Slot:
    # The name is `length` bytes from `text` on, or NULL in a free slot.
    const char* text
    int length
    int row


cdef inline uint64_t hash_of(const char* text, Py_ssize_t length) noexcept:
    cdef uint64_t word, mixed = length
    cdef Py_ssize_t at
    if length < 8:
        for at in range(length):
            mixed = mixed << 8 | <unsigned char>text[at]
    else:
        # The last word may overlap the one before it.
        for at in range(0, length, 8):
            memcpy(&word, text + min(at, length - 8), 8)
            mixed = (mixed ^ word) * 0x9E3779B97F4A7C15ULL
            mixed ^= mixed >> 32
    return mixed * 0x9E3779B97F4A7C15ULL >> 32


@cython.final
cdef class RowFinder:
    """A hash table that is at most half full, over one run of text.

    A dict keeps its index, entry, key and value in four places, and waits for memory at each, name after name.
    Here all the names are hashed first, while their slots are fetched.
    """

    cdef bytes text
    cdef Slot* slots
    cdef uint64_t mask
    cdef Py_ssize_t rows

    def __cinit__(self, row_of):
        cdef Py_ssize_t length
        cdef Slot* slot
        cdef int row
        self.text = "".join(row_of).encode()
        self.mask = (2 << len(row_of).bit_length()) - 1
        self.slots = <Slot*>PyMem_Calloc(self.mask + 1, sizeof(Slot))
        if not self.slots:
            raise MemoryError
        cdef const char* text = self.text
        for name, row in row_of.items():
            if row < 0:
                raise ValueError(f"{row} is no row")
            PyUnicode_AsUTF8AndSize(name, &length)
            slot = self.slot_of(text, length, hash_of(text, length))
            slot.text, slot.length, slot.row = text, length, row
            self.rows = max(self.rows, <Py_ssize_t>row + 1)
            text += length

    def __dealloc__(self):
        PyMem_Free(self.slots)

    cdef inline Slot* slot_of(self, const char* text, Py_ssize_t length, uint64_t place) noexcept:
        """The name's own, else the free one that it would get."""
        cdef Slot* slot = self.slots + (place & self.mask)
        while slot.text and (slot.length != length or memcmp(slot.text, text, length)):
            place += 1
            slot = self.slots + (place & self.mask)
        return slot

    def find(self, names):
        cdef Names offered = names if type(names) is Names else Names()
        if offered is not names:
            offered.take_strings(names)
        cdef Py_ssize_t at, found = 0, count = offered.count
        cdef const Text* texts = offered.texts
        cdef Slot* slot
        cdef bytearray marks = bytearray(self.rows)
        cdef char* seen = marks
        result = zeros(count, cnp.NPY_INT64)
        cdef int64_t* rows = ints(result, count)
        for at in range(count):
            rows[at] = hash_of(texts[at].start, texts[at].length)
            prefetch(self.slots + (rows[at] & self.mask))
        for at in range(count):
            slot = self.slot_of(texts[at].start, texts[at].length, rows[at])
            if slot.text and not seen[slot.row]:
                seen[slot.row], rows[found] = True, slot.row
                found += 1
        return result if found == count else result[:found]


cdef inline char* append(char* place, const char* text, Py_ssize_t length) noexcept:
    memcpy(place, text, length)
    return place + length


def scores_reply(list names not None, list rows not None, bytes points not None):
    cdef Py_ssize_t at, size = 2
    cdef const unsigned char* given = points
    cdef Names hosts = Names()
    cdef Text host
    for row in rows:
        prefetch(PyList_GET_ITEM(names, checked(row, len(names))))
    hosts.take_strings([names[row] for row in rows])
    for at in range(hosts.count):
        host = hosts.texts[at]
        # No name that Kubernetes allows needs an escape.
        literal = is_literal(host.start, host.length) and not memchr(host.start, c'"', host.length)
        if given[checked(at, len(points))] > 10 or not literal:
            return DEFINITIONS["scores_reply"](names, rows, points)
        size += host.length + len(b'{"Host":"","Score":10},')
    cdef bytearray reply = bytearray(size)
    cdef char* start = reply
    cdef char* place = append(start, "[", 1)
    for at in range(hosts.count):
        place = append(append(place, '{"Host":"', 9), hosts.texts[at].start, hosts.texts[at].length)
        place = append(place, '","Score":1', 10 + (given[at] == 10))
        place[0] = c"0" + given[at] % 10
        place = append(place + 1, "},", 2)
    # The bracket takes the place of the last comma.
    place = append(place - (hosts.count > 0), "]", 1)
    return start[: place - start]
