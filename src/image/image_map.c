// Maps of images. A host array has no gaps between its rows and a driver's map may have, so the array is the driver's
// map only where that has none, and otherwise a copy that is written back when the map is released.
#include "base/args.h"
#include "image/image.h"
#include "memory/copy.h"
#include "memory/mapping.h"
#include "runtime/wait.h"

void clw_prepare_image_maps(lua_State *L, const clw_access *access, clw_queue *queue) {
  clw_image *image = (clw_image *)access->resource;
  clw_prepare_mappings(L, access, queue);
  clw_block *pixels = image->unsaved;
  if (!pixels) return;
  clw_borrow(L, pixels);
  clw_enqueue_pixels(L, image, &image->unsaved_region, pixels, 0, false, (clw_order){.queue = queue}, CLW_STRICT);
  if (image->unsaved != pixels) return; // A finalizer has done it meanwhile.
  image->unsaved = NULL;
  clw_drop(pixels);
}

typedef struct copied_map {
  clw_block block;
  clw_mapping *mapping;
  clw_block *pixels;
} copied_map;

static void close_copy(clw_block *block) {
  clw_mapping *mapping = ((copied_map *)block)->mapping;
  if (mapping) mapping->open = false;
}

static void destroy_copy(clw_block *block) {
  close_copy(block);
  clw_drop(((copied_map *)block)->mapping);
  clw_drop(((copied_map *)block)->pixels);
}

// C code that holds the image's handle cannot wait for clw's next command.
static void save_copy(lua_State *L, clw_block *block) {
  clw_image *image = (clw_image *)block->resource.counted.owner;
  clw_access whole = clw_image_access(image, &image->whole, CLW_WRITES);
  if (!image->block.resource.counted.revoked) clw_prepare_image_maps(L, &whole, clw_default_queue(L, block->context));
}

static clw_block *map_by_copy(lua_State *L, clw_image *image, const clw_region *region, unsigned mode,
                              clw_order order) {
  static const clw_block_type type = {.kind = "array",
                                      .destroy = destroy_copy,
                                      .unclaimed = close_copy,
                                      .released = save_copy,
                                      .copy_route = clw_mapped_copy_route};
  clw_block *pixels = clw_array_new(L, clw_region_size(image, region), NULL);
  clw_await(L, clw_enqueue_pixels(L, image, region, pixels, 0, true, order, 0));
  copied_map *self = clw_block_new(L, &type, sizeof *self, image, image->block.context, NULL);
  self->pixels = clw_retain(pixels);
  self->mapping = clw_retain(clw_mapping_new(L, 0, 0, mode));
  clw_block_alias(&self->block, pixels, 0);
  self->block.host = pixels->host;
  self->block.size = pixels->size;
  // An empty read enqueues nothing, and a finalizer may have mapped the image since.
  clw_access whole = clw_image_access(image, &image->whole, CLW_WRITES);
  clw_prepare_image_maps(L, &whole, order.queue);
  self->mapping->open = true;
  clw_list_append(&image->block.mappings, &((clw_mapping *)clw_retain(self->mapping))->link);
  if ((mode & CLW_WRITES) && pixels->size) {
    image->unsaved = clw_retain(pixels);
    image->unsaved_region = *region;
  }
  return &self->block;
}

typedef struct map_job {
  clw_image *image;
  clw_mapping *mapping;
} map_job;

static cl_int submit_map(const void *arguments, const clw_submission *to) {
  const map_job *job = arguments;
  clw_image *image = job->image;
  cl_map_flags flags = CL_MAP_READ | (job->mapping->mode & CLW_WRITES ? CL_MAP_WRITE : 0U);
  cl_int status = CL_SUCCESS;
  void *address =
      clEnqueueMapImage(to->queue, image->block.memory, CL_FALSE, flags, image->whole.origin, image->whole.extent,
                        &image->mapped_row_pitch, &image->mapped_slice_pitch, CLW_EVENTS(to), &status);
  if (status == CL_SUCCESS) job->mapping->address = address;
  return status;
}

static bool map_has_gaps(const clw_image *image) {
  const cl_image_desc *layout = &image->layout;
  size_t row = layout->image_width * clw_pixel_size(&image->format), rows = clw_max(layout->image_height, 1);
  size_t slices = layout->image_depth + layout->image_array_size;
  return (rows > 1 && image->mapped_row_pitch != row) || (slices > 1 && image->mapped_slice_pitch != row * rows);
}

// NULL if the driver's map has gaps. It is then left closed, and so is undone before the next command.
static clw_block *map_in_place(lua_State *L, clw_image *image, unsigned mode, clw_order order) {
  clw_mapping *mapping = clw_mapping_new(L, 0, image->block.size, mode);
  clw_run_map(L, &image->block, mapping,
              (clw_request){.call = "clEnqueueMapImage",
                            .order = order,
                            .submit = submit_map,
                            .arguments = &(map_job){image, mapping},
                            .arguments_size = sizeof(map_job)});
  if (map_has_gaps(image)) return NULL;
  return clw_mapped_block_new(L, &image->block, mapping, mapping->address, image->block.size);
}

enum { SELF = 1, MODE, OPTIONS };

// The map is the buffer's own, so that it keeps commands off the buffer as well as the image.
static int map_buffer(lua_State *L, const clw_image *image, const clw_region *region, const clw_shape *shape) {
  static const char *const names[] = {CLW_ORDER_OPTIONS};
  lua_getiuservalue(L, SELF, CLW_IMAGE_BUFFER);
  clw_view model = {.block = image->bytes,
                    .dtype = image->format.pixel,
                    .offset = clw_image_access(image, region, 0).begin,
                    .shape = *shape,
                    .readonly = image->readonly};
  clw_push_view(L, &model, -1);
  lua_getfield(L, -1, "map");
  lua_insert(L, -2);
  lua_pushvalue(L, MODE);
  lua_newtable(L);
  for (size_t i = 0; i < CLW_COUNT(names); i++) {
    if (clw_push_option(L, OPTIONS, names[i])) lua_setfield(L, -2, names[i]);
  }
  lua_call(L, 3, 1);
  return 1;
}

int clw_map_image(lua_State *L) {
  static const char *const names[] = {CLW_ORDER_OPTIONS, "origin", "extent", NULL};
  clw_image *image = clw_check(L, SELF, &clw_image_class, NULL);
  lua_settop(L, OPTIONS);
  if (lua_istable(L, MODE) && lua_isnil(L, OPTIONS)) lua_rotate(L, MODE, 1);
  unsigned mode = lua_isnil(L, MODE) ? CLW_READS | CLW_WRITES : clw_check_mode(L, MODE, "mode");
  clw_check_options(L, OPTIONS, names);
  if (mode & CLW_WRITES) clw_check_image_writable(L, image);
  clw_region region = clw_read_image_region(L, OPTIONS, image);
  clw_shape shape = clw_pixel_array_shape(image, &region);
  clw_order order = clw_read_order(L, OPTIONS, image->block.context);
  clw_check(L, SELF, &clw_image_class, NULL); // Reading the options may have released it.
  if (clw_is_over_buffer(image)) return map_buffer(L, image, &region, &shape);
  // A device with memory of its own copies for a map in any case, and is apt to pad the rows.
  bool in_place = clw_region_size(image, &region) == image->block.size && order.queue->device->shares_host_memory &&
                  !(image->mapped_row_pitch && map_has_gaps(image));
  clw_block *block = in_place ? map_in_place(L, image, mode, order) : NULL;
  if (!block) block = map_by_copy(L, image, &region, mode, order);
  clw_push_memory(L, block, image->format.pixel, &shape)->readonly = !(mode & CLW_WRITES);
  return 1;
}
