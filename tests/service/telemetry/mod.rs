pub mod calls;
pub mod lists;
pub mod reported;
