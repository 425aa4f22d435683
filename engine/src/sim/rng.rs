/// The source of every choice that a seed decides.
pub(super) type Rng = rand_xoshiro::Xoshiro256PlusPlus;
