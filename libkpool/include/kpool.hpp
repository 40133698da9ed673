// SPDX-License-Identifier: MIT
/*
 * libkpool for C++17: handles, holds, messages and channels that clean up after themselves,
 * and an allocator with which a container can live in a pool. <kpool.h> documents the calls
 * underneath. A failure throws std::system_error, or from the allocator std::bad_alloc.
 */
#ifndef KPOOL_HPP
#define KPOOL_HPP

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <new>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>

#include <kpool.h>

namespace kpool_cxx
{
/* Passes on the result of a libkpool call, unless it is an error. */
template <class Result> Result check(Result result)
{
	if (result < 0)
		throw std::system_error(static_cast<int>(-result), std::generic_category(),
					kpool_strerror(static_cast<int>(result)));
	return result;
}

template <class T> T *check(T *result)
{
	if (!result)
		check(-errno);
	return result;
}

/*
 * A pointer that stores its distance from its target. If both lie in a heap, it is right in
 * every process, wherever that has the window. It must not be copied with memcpy().
 */
template <class T> class offset_ptr
{
	template <class U> using if_implicit = std::enable_if_t<std::is_convertible_v<U *, T *>>;
	template <class U>
	using if_explicit = std::enable_if_t<!std::is_convertible_v<U *, T *>,
					     decltype(static_cast<T *>(std::declval<U *>()))>;
	struct nothing {
	};

public:
	using element_type = T;
	using value_type = std::remove_cv_t<T>;
	using difference_type = std::ptrdiff_t;
	using pointer = T *;
	using reference = std::add_lvalue_reference_t<T>;
	using iterator_category = std::random_access_iterator_tag;
	template <class U> using rebind = offset_ptr<U>;

	offset_ptr() noexcept = default;
	offset_ptr(T *target) noexcept
	{
		set(target);
	}
	offset_ptr(const offset_ptr &other) noexcept
	{
		set(other.get());
	}
	template <class U, class = if_implicit<U>> offset_ptr(const offset_ptr<U> &other) noexcept
	{
		set(other.get());
	}
	template <class U, if_explicit<U> = nullptr>
	explicit offset_ptr(const offset_ptr<U> &other) noexcept
	{
		set(static_cast<T *>(other.get()));
	}
	offset_ptr &operator=(const offset_ptr &other) noexcept
	{
		set(other.get());
		return *this;
	}

	static offset_ptr
	pointer_to(std::conditional_t<std::is_void_v<T>, nothing, T> &target) noexcept
	{
		return std::addressof(target);
	}

	T *get() const noexcept
	{
		return *this ? target() : nullptr;
	}
	explicit operator bool() const noexcept
	{
		return distance_ != null;
	}
	/* Containers call this on a null pointer too, to get its address. */
	T *operator->() const noexcept
	{
		return get();
	}
	reference operator*() const noexcept
	{
		return *target();
	}
	reference operator[](difference_type n) const noexcept
	{
		return target()[n];
	}

	offset_ptr &operator+=(difference_type n) noexcept
	{
		distance_ += n * static_cast<difference_type>(sizeof(T));
		return *this;
	}
	offset_ptr &operator-=(difference_type n) noexcept
	{
		return *this += -n;
	}
	offset_ptr &operator++() noexcept
	{
		return *this += 1;
	}
	offset_ptr &operator--() noexcept
	{
		return *this -= 1;
	}
	offset_ptr operator++(int) noexcept
	{
		return (*this += 1).get() - 1;
	}
	offset_ptr operator--(int) noexcept
	{
		return (*this -= 1).get() + 1;
	}

	friend offset_ptr operator+(const offset_ptr &a, difference_type n)
	{
		return a.get() + n;
	}
	friend offset_ptr operator+(difference_type n, const offset_ptr &a)
	{
		return a.get() + n;
	}
	friend offset_ptr operator-(const offset_ptr &a, difference_type n)
	{
		return a.get() - n;
	}

	/* A pointer to const, a raw pointer and nullptr are compared by converting them. */
	friend bool operator==(const offset_ptr &a, const offset_ptr &b)
	{
		return a.get() == b.get();
	}
	friend bool operator!=(const offset_ptr &a, const offset_ptr &b)
	{
		return a.get() != b.get();
	}
	friend bool operator<(const offset_ptr &a, const offset_ptr &b)
	{
		return a.get() < b.get();
	}
	friend bool operator>(const offset_ptr &a, const offset_ptr &b)
	{
		return b < a;
	}
	friend bool operator<=(const offset_ptr &a, const offset_ptr &b)
	{
		return !(b < a);
	}
	friend bool operator>=(const offset_ptr &a, const offset_ptr &b)
	{
		return !(a < b);
	}

private:
	/* No object starts in the second byte of a pointer. A pointer may lead to itself. */
	static constexpr std::int64_t null = 1;

	std::uintptr_t here() const noexcept
	{
		return reinterpret_cast<std::uintptr_t>(this);
	}
	T *target() const noexcept
	{
		return reinterpret_cast<T *>(here() + static_cast<std::uintptr_t>(distance_));
	}
	void set(T *target) noexcept
	{
		auto address = reinterpret_cast<std::uintptr_t>(target);

		distance_ = target ? static_cast<std::intptr_t>(address - here()) : null;
	}

	alignas(std::int64_t) std::int64_t distance_ = null;
};

template <class T, class U>
std::ptrdiff_t operator-(const offset_ptr<T> &a, const offset_ptr<U> &b) noexcept
{
	return a.get() - b.get();
}

/* Owns a struct kpool. It converts to one, so the C calls take it as it is. */
class handle
{
public:
	/* kpool_open(): creates the pool, or attaches to it. */
	explicit handle(const char *name, const kpool_options &options = {})
	{
		kpool *opened;

		check(kpool_open(&opened, name, &options));
		heap_.reset(opened);
	}
	/* Takes over a handle from any of the C calls. */
	explicit handle(kpool *heap) noexcept : heap_(heap)
	{
	}

	kpool *get() const noexcept
	{
		return heap_.get();
	}
	operator kpool *() const noexcept
	{
		return get();
	}

	/* The object that is the root, or null. */
	template <class T> T *find_root() const
	{
		kpool_ref root;

		check(kpool_get_root(get(), &root));
		if (root.offset && root.ticket && root.size < sizeof(T))
			throw std::system_error(EINVAL, std::generic_category(),
						"The root is smaller than its type");
		return static_cast<T *>(kpool_pointer(get(), root.offset));
	}

	/* The same, but if a pool has none, it is constructed. Of processes that race, one wins. */
	template <class T, class... Arguments> T &root(Arguments &&...arguments) const;

private:
	struct closer {
		void operator()(kpool *heap) const noexcept
		{
			kpool_close(heap);
		}
	};
	std::unique_ptr<kpool, closer> heap_;
};

/* One hold on a shared cell. It must not outlive the handle. */
class hold
{
public:
	/* kpool_hold() */
	hold(kpool *pool, const kpool_ref &ref) : pool_(pool), ref_(ref)
	{
		check(kpool_hold(pool, &ref_));
	}
	/* kpool_share(). If this throws, the cell is still private. */
	hold(kpool *pool, void *cell, unsigned int flags = 0) : pool_(pool)
	{
		check(kpool_share(pool, cell, flags, &ref_));
	}
	hold(hold &&other) noexcept : pool_(std::exchange(other.pool_, nullptr)), ref_(other.ref_)
	{
	}
	hold &operator=(hold other) noexcept
	{
		std::swap(pool_, other.pool_);
		std::swap(ref_, other.ref_);
		return *this;
	}
	~hold()
	{
		if (pool_)
			kpool_drop(pool_, &ref_);
	}

	void *data() const noexcept
	{
		return pool_ ? kpool_pointer(pool_, ref_.offset) : nullptr;
	}
	std::size_t size() const noexcept
	{
		return static_cast<std::size_t>(ref_.size);
	}
	const kpool_ref &ref() const noexcept
	{
		return ref_;
	}

private:
	kpool *pool_;
	kpool_ref ref_{};
};

template <class T, class... Arguments> T &handle::root(Arguments &&...arguments) const
{
	if (T *found = find_root<T>())
		return *found;

	void *cell = check(kpool_alloc_aligned(get(), sizeof(T), alignof(T)));
	std::optional<hold> held;
	kpool_ref expected{};

	try {
		held.emplace(get(), cell);
	} catch (...) {
		kpool_free(get(), cell);
		throw;
	}
	T *made = ::new (cell) T(std::forward<Arguments>(arguments)...);
	int error = kpool_set_root(get(), &expected, &held->ref());

	if (!error)
		return *made;
	made->~T();
	if (error != -EAGAIN)
		check(error);
	return *static_cast<T *>(kpool_pointer(get(), expected.offset));
}

/*
 * Allocates kept cells. It can itself lie in the pool, as part of a container, and then uses
 * the handle through which the calling process reaches it.
 */
template <class T> class allocator
{
public:
	using value_type = T;
	using pointer = offset_ptr<T>;
	using const_pointer = offset_ptr<const T>;
	using void_pointer = offset_ptr<void>;
	using const_void_pointer = offset_ptr<const void>;
	using size_type = std::size_t;
	using difference_type = std::ptrdiff_t;
	template <class U> struct rebind {
		using other = allocator<U>;
	};

	allocator(kpool *pool) noexcept : anchor_(kpool_pointer(pool, KPOOL_CELL_ALIGN))
	{
	}
	allocator(const handle &pool) noexcept : allocator(pool.get())
	{
	}
	template <class U> allocator(const allocator<U> &other) noexcept : anchor_(other.anchor_)
	{
	}

	pointer allocate(size_type count) const
	{
		static_assert(alignof(T) <= 64, "kept cells are aligned to 64 bytes at most");
		kpool *own = count <= max_size() ? pool() : nullptr;
		void *cell = own ? kpool_alloc_kept(own, (count ? count : 1) * sizeof(T)) : nullptr;

		if (!cell)
			throw std::bad_alloc();
		return static_cast<T *>(cell);
	}
	void deallocate(const pointer &cell, size_type) const noexcept
	{
		if (kpool *own = pool())
			kpool_free_kept(own, const_cast<std::remove_cv_t<T> *>(cell.get()));
	}
	size_type max_size() const noexcept
	{
		return KPOOL_ALLOC_MAX / sizeof(T);
	}

	/* This process's handle, or null if it has been closed. */
	kpool *pool() const noexcept
	{
		return kpool_handle_of(anchor_.get());
	}

	template <class U> bool operator==(const allocator<U> &other) const noexcept
	{
		return anchor_ == other.anchor_;
	}
	template <class U> bool operator!=(const allocator<U> &other) const noexcept
	{
		return anchor_ != other.anchor_;
	}

private:
	template <class> friend class allocator;

	/* A fixed place in the window. It is never touched. */
	offset_ptr<void> anchor_;
};

/* A message that has been received, and is released with this. It must not outlive its channel. */
class message
{
public:
	message(kpool_channel *from, const kpool_message &received) noexcept
		: channel_(from), message_(received)
	{
	}
	message(message &&other) noexcept
		: channel_(std::exchange(other.channel_, nullptr)), message_(other.message_)
	{
	}
	message &operator=(message other) noexcept
	{
		std::swap(channel_, other.channel_);
		std::swap(message_, other.message_);
		return *this;
	}
	~message()
	{
		if (channel_)
			kpool_channel_release(channel_, &message_);
	}

	const void *data() const noexcept
	{
		return message_.data;
	}
	std::size_t size() const noexcept
	{
		return message_.length;
	}
	const kpool_message &get() const noexcept
	{
		return message_;
	}

private:
	kpool_channel *channel_;
	kpool_message message_;
};

/* One end of a channel. It converts to a struct kpool_channel, so the C calls take it as it is. */
class channel
{
public:
	static channel open(kpool *pool, const char *name,
			    const kpool_channel_options *options = nullptr)
	{
		return channel(kpool_channel_open, pool, name, options);
	}
	static channel subscribe(kpool *pool, const char *name,
				 const kpool_channel_options *options = nullptr)
	{
		return channel(kpool_channel_subscribe, pool, name, options);
	}

	/* The subscribers reached; or nothing if time ran out, and then the cell is the caller's. */
	std::optional<int> send(void *cell, std::size_t length, int timeout_ms = -1)
	{
		int result = kpool_channel_send(get(), cell, length, timeout_ms);

		if (timed_out(result))
			return std::nullopt;
		return check(result);
	}
	/* Nothing if time ran out. It throws EPIPE when the last sender has gone. */
	std::optional<message> receive(int timeout_ms = -1)
	{
		kpool_message received;
		int result = kpool_channel_receive(get(), &received, timeout_ms);

		if (timed_out(result))
			return std::nullopt;
		check(result);
		return message(get(), received);
	}

	int fd() const
	{
		return check(kpool_channel_fd(get()));
	}
	kpool_channel *get() const noexcept
	{
		return end_.get();
	}
	operator kpool_channel *() const noexcept
	{
		return get();
	}

private:
	channel(decltype(&kpool_channel_open) opener, kpool *pool, const char *name,
		const kpool_channel_options *options)
	{
		kpool_channel *opened;

		check(opener(&opened, pool, name, options));
		end_.reset(opened);
	}
	static bool timed_out(int result) noexcept
	{
		return result == -EAGAIN || result == -ETIMEDOUT;
	}

	struct closer {
		void operator()(kpool_channel *end) const noexcept
		{
			kpool_channel_close(end);
		}
	};
	std::unique_ptr<kpool_channel, closer> end_;
};

} // namespace kpool_cxx

#endif /* KPOOL_HPP */
