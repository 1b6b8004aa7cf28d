mod elections;
mod scene;
mod shared;
mod single;
