mod candidates;
mod elections;
mod manual;
mod pages;
mod scene;
mod shared;
mod single;
