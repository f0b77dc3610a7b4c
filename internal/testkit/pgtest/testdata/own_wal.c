/* The smallest extension with a resource manager. It declares what it uses, so it builds without the server's headers. */
#include <stdint.h>

enum { EXPERIMENTAL_MANAGER = 128 };

struct magic {
	int length, version, max_arguments, max_index_keys, name_bytes, float8_by_value;
	char abi[32];
#if MAJOR >= 18
	const char *name, *release;
#endif
};

struct manager {
	const char *name;
	void (*redo)(void *record);
	void (*describe)(void *text, void *record);
	const char *(*identify)(uint8_t info);
	void *startup, *cleanup, *mask, *decode;
};

extern _Bool process_shared_preload_libraries_in_progress;
void RegisterCustomRmgr(uint8_t id, const struct manager *manager);
void XLogBeginInsert(void);
void XLogRegisterData(const char *data, uint32_t length);
uint64_t XLogInsert(uint8_t id, uint8_t info);

const struct magic *Pg_magic_func(void) {
	static const struct magic magic = {sizeof magic, MAJOR * 100, 100, 32, 64, 1, "PostgreSQL"};
	return &magic;
}

static void redo(void *record) {}
static void describe(void *text, void *record) {}
static const char *identify(uint8_t info) { return "NOTE"; }

void _PG_init(void) {
	static const struct manager manager = {"own_wal", redo, describe, identify};
	if (process_shared_preload_libraries_in_progress)
		RegisterCustomRmgr(EXPERIMENTAL_MANAGER, &manager);
}

const int *pg_finfo_write_own_record(void) {
	static const int convention = 1;
	return &convention;
}

uint64_t write_own_record(void *call) {
	XLogBeginInsert();
	XLogRegisterData("note", 4);
	return XLogInsert(EXPERIMENTAL_MANAGER, 0);
}
