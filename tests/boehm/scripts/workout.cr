# Fibers, weak references, finalizers and a subprocess, beside much garbage.
require "weak_ref"

SIZE = 1000

class Key
  class_getter deaths = Atomic(Int32).new(0)
  getter number : Int32
  @text : String

  def initialize(@number)
    @text = number.to_s
  end

  def intact?
    @text == number.to_s
  end

  def self.count_death
    @@deaths.add(1)
  end
end

class Mortal < Key
  def finalize
    Key.count_death
  end
end

def make_garbage
  Array.new(100) { |n| "x" * (n * 8) }
end

def most?(count)
  count > SIZE * 3 // 4
end

# Each frame of a suspended fiber holds the only reference to a key.
def descend(depth, seed, channel) : Int32
  key = Key.new(seed * 100 + depth)
  make_garbage
  channel.send(Key.new(depth))
  below = depth == 0 ? 0 : descend(depth - 1, seed, channel)
  raise "lost a key" unless key.intact?
  below + key.number
end

kept = Array.new(SIZE) { |n| Key.new(n) }
to_kept = kept.map { |key| WeakRef.new(key) }
to_dropped = Array.new(SIZE) { |n| WeakRef.new(Mortal.new(n)) }

keys = Channel(Key).new
sums = Channel(Int32).new
100.times { |seed| spawn { sums.send(descend(39, seed, keys)) } }
spawn { sums.send(`echo from a subprocess`.size) }
puts "keys #{(1..100 * 40).all? { keys.receive.intact? }}"
puts "sums #{(0..100).sum { sums.receive }}"

GC.collect
puts "weak #{to_kept.map(&.value) == kept} #{most?(to_dropped.count(&.value.nil?))}"
puts "finalizers #{most?(Key.deaths.get)} #{kept.all?(&.intact?)}"
